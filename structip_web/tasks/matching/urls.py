from django.urls import include, path

from structip_web.tasks.matching import api, case_api

_routes = [
    path("pairs/<slug:point_format>/", api.export_pairs),
    path("transform/", api.export_transform),
    path("warped/", api.export_warped_image),
    path("map/", api.map_points, name="map"),
    path("itk/", api.export_itk_transform),
    path("displacement/", api.export_displacement_field),
    path("read/", api.read_points),
    path("snap/", api.snap_point),
]
urlpatterns = [
    path("api/items/<uuid:item_id>/landmarks/", include(_routes)),
    path("api/cases/<uuid:case_id>/landmarks/", case_api.get_case_results),
    path("api/cases/<uuid:case_id>/landmarks/<filename:name>", case_api.export_case_results),
]
