import "./review.css";
import { ShieldOff } from "lucide-react";
import { Navigate, NavLink, Route, Routes, useNavigate } from "react-router";
import { useShortcuts } from "../ui/keys";
import { EmptyState } from "../ui/states";
import { AuditLog } from "./AuditLog";
import { Dashboard } from "./Dashboard";
import { useFilters, useSupervisedClinics } from "./filters";
import { ReviewFlags } from "./ReviewFlags";

const VIEWS = [
  { path: "", name: "Dashboard", View: Dashboard },
  { path: "/pointers", name: "To look at", View: ReviewFlags },
  { path: "/log", name: "Audit log", View: AuditLog },
];

function ReviewViews() {
  const navigate = useNavigate();
  const { filters } = useFilters();
  const scopeParams = new URLSearchParams(
    ["clinic", "person"].flatMap((name) => (filters[name] ? [[name, filters[name]]] : [])),
  );
  const buildViewLocation = (path: string) => ({ pathname: `/review${path}`, search: `${scopeParams}` });
  useShortcuts(
    "Review",
    VIEWS.map(({ path, name }, index) => ({
      keys: [`${index + 1}`],
      label: name,
      run: () => navigate(buildViewLocation(path)),
    })),
  );
  return (
    <main className="page review">
      <div className="row">
        <h1>Review</h1>
        <nav className="row" aria-label="Review">
          {VIEWS.map(({ path, name }) => (
            <NavLink key={path} className="button quiet" to={buildViewLocation(path)} end>
              {name}
            </NavLink>
          ))}
        </nav>
      </div>
      <Routes>
        {VIEWS.map(({ path, View }) => (
          <Route key={path} path={path || "/"} element={<View />} />
        ))}
        <Route path="*" element={<Navigate to="/review" replace />} />
      </Routes>
    </main>
  );
}

export default function ReviewPage() {
  const supervisedClinics = useSupervisedClinics();
  return (
    <>
      <title>Review · StructIP</title>
      {supervisedClinics.length ? (
        <ReviewViews />
      ) : (
        <EmptyState icon={ShieldOff} title="This is for supervisors">
          <p>An administrator of your clinic can give you that role.</p>
        </EmptyState>
      )}
    </>
  );
}
