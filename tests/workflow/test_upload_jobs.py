"""Every upload is read by a job, so that the web process decodes none."""

from io import BytesIO
from uuid import uuid4

import pytest

from structip_web.cases.models import Case, File, Item
from structip_web.cases.storage import save_file_rows, store_files
from structip_web.imaging import Source, encode_image, limits, stream_zip
from structip_web.interaction.background.records import save_blob
from structip_web.interaction.models import Job
from structip_web.interaction.protocol import Task
from structip_web.workflow.cases import add_items
from tests.server.crashes import list_stored_files
from tests.support.cells import make_bar_cell
from tests.support.pairs import make_image_file
from tests.support.samples import make_point_files
from tests.support.workflow import CaseDriver, assert_error, assert_success


@pytest.fixture
def client(get_client, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    return get_client("annotator")


def test_repeated_upload_gives_same_receipt_and_stores_files_once(client, monkeypatch, tmp_path):
    monkeypatch.setattr("structip_web.interaction.jobs.run_analysis", lambda item: None)
    spreads = [make_image_file(f"{seed}.png", make_bar_cell(seed=seed).image) for seed in range(3)]
    files = [
        spreads[0],
        Source("空.png", b""),
        Source("cut.png", spreads[1].data[:900]),
        Source("copy.tif", encode_image(make_bar_cell(seed=0).image, "tiff")),
        Source("more.zip", b"".join(stream_zip(spreads[1:]))),
    ]
    case, fields = client.create_case(), {"id": uuid4()}
    receipt, repeated_receipt = (assert_success(client.send_files(case, fields, cell=files)) for _ in range(2))
    assert receipt == repeated_receipt
    assert [file.read() for file in File.objects.filter(item__case=case)] == spreads
    assert (len(receipt["problems"]), Job.objects.count()) == (3, 1)
    assert not list((tmp_path / "files").rglob("*.upload"))


def test_one_id_may_serve_several_uploads(client):
    fields = {"id": uuid4()}
    for case in (client.create_case("matching"), client.create_case("matching")):
        for seed in range(2):
            files = {
                role: Source(f"{seed}{file.name}", file.data) for role, file in make_point_files(seed=seed).items()
            }
            assert_success(client.send_files(case, fields, **files))
    assert Item.objects.count() == 4


def test_small_upload_does_not_share_the_queue_of_large_ones(client, monkeypatch):
    for max_bytes in (limits.MEGABYTE, 10):
        monkeypatch.setattr("structip_web.workflow.api.files.MAX_SMALL_UPLOAD_BYTES", max_bytes)
        assert_success(client.send_files(client.create_case("matching"), {"id": uuid4()}, **make_point_files()))
    assert [job.queue for job in Job.objects.all()] == [Job.Queue.SMALL_UPLOAD, Job.Queue.UPLOAD]


def test_concurrent_retry_leaves_no_second_blob(client, tmp_path):
    for _ in range(2):
        save_blob("jobs/a.upload", BytesIO(b"a"))
    assert [path.name for path in list_stored_files(tmp_path)] == ["a.upload"]


def test_only_a_pair_may_exceed_the_usual_upload_size(client, monkeypatch):
    monkeypatch.setattr(Task, "max_upload_bytes", limits.MEGABYTE)
    file = Source("a.tif", bytes(2 * limits.MEGABYTE))
    response = client.send_files(client.create_case(), cell=file)
    assert assert_error(response, 400) == "The upload takes 2 MB; the limit is 1 MB."
    assert_success(client.send_files(client.create_case("matching"), moving=file, fixed=file))


@pytest.mark.parametrize("is_item_purge", [False, True])
@pytest.mark.parametrize("model", [Job, Item])
def test_interrupted_upload_does_not_outlive_purge(get_client, client, monkeypatch, tmp_path, model, is_item_purge):
    def crash(*arguments, **options):
        raise SystemExit  # Like SIGKILL, it runs no `except Exception`.

    driver = CaseDriver.create(get_client)
    with monkeypatch.context() as patch:
        patch.setattr(model, "save", crash)
        with pytest.raises(SystemExit):
            client.send_files(driver.case, **make_point_files(seed=1))
    assert len(list_stored_files(tmp_path)) > File.objects.count()
    post = driver.post_item if is_item_purge else driver.post
    assert_success(post("annotator", "trash"))
    assert post("administrator", "purge", reason="A reason").status_code in (200, 204)
    assert not list_stored_files(tmp_path)


def test_files_that_a_concurrent_purge_deleted_are_not_committed(get_client, client):
    driver = CaseDriver.create(get_client)
    uploads = {role: [file] for role, file in make_point_files(seed=1).items()}
    (item,) = add_items(None, Case.objects.get(), uploads).items
    with store_files(item, uploads) as files:
        assert_success(driver.post_item("annotator", "trash"))
        assert driver.post_item("administrator", "purge", reason="A reason").status_code in (200, 204)
        with pytest.raises(InterruptedError):
            save_file_rows(files)
