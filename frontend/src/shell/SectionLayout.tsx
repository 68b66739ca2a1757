import { Outlet } from "react-router";
import { useSocket } from "../sync/hooks";
import { Header } from "./Header";

/** The layout route of the pages outside a case. */
export function SectionLayout() {
  useSocket();
  return (
    <>
      <Header />
      <Outlet />
    </>
  );
}
