import { queryOptions } from "@tanstack/react-query";
import { api, queryClient, unwrapResponse } from "../api/client";
import { refreshCurrentUser } from "../sync/currentUser";

export const tokensQuery = queryOptions({
  queryKey: ["people", "tokens"],
  queryFn: () => unwrapResponse(api.GET("/api/me/tokens/")),
});

export const clinicsQuery = queryOptions({
  queryKey: ["people", "clinics"],
  queryFn: () => unwrapResponse(api.GET("/api/clinics/")),
});

export const createClinicQuery = (clinicId: number) =>
  queryOptions({
    queryKey: ["people", "roster", clinicId],
    queryFn: () => unwrapResponse(api.GET("/api/clinics/{clinic_id}/", { params: { path: { clinic_id: clinicId } } })),
  });

export const invalidatePeopleQueries = () => queryClient.invalidateQueries({ queryKey: ["people"] });

/** Await `request`, and refetch what it may have changed. */
export async function submitChange(request: Parameters<typeof unwrapResponse>[0]) {
  await unwrapResponse(request);
  await refreshCurrentUser();
  await invalidatePeopleQueries();
}
