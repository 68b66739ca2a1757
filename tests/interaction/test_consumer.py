"""The consumer, on a real server with a real worker."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.instance import Client
from tests.support.samples import build_set_action, make_point_files
from tests.support.sockets import open_socket, receive_message


@pytest.fixture(scope="module")
def annotator(server):
    return server.create_client("annotator")


@pytest.fixture(scope="module")
def teammate(server):
    return server.create_client("teammate")


def test_socket_receives_worker_and_user_events(annotator, teammate):
    case = annotator.create_case("matching")
    with open_socket(teammate, case) as case_socket:
        item = annotator.upload(case, **make_point_files())
        assert receive_message(case_socket, "news", lambda message: message["kind"] == "proposed")["item"] == item
        with open_socket(teammate, case, item) as item_socket:
            event = annotator.act(item, build_set_action("m1", "none")).json()
            assert (
                receive_message(item_socket, "event", lambda message: message["event"]["revision"] == 2)["event"]
                == event
            )
        assert receive_message(case_socket, "news")["number"] == event["number"]


def test_presence_reports_arrival_focus_and_departure(annotator, teammate):
    case = annotator.create_case("matching")
    with open_socket(annotator, case) as first_socket:
        with open_socket(teammate, case) as second_socket:
            assert receive_message(first_socket, "peer")["peer"]["name"] == "Teammate"
            second_socket.send("not JSON")
            second_socket.send(json.dumps({"holding": "m4"}))
            assert (
                receive_message(first_socket, "peer", lambda message: message["peer"].get("holding"))["peer"]["holding"]
                == "m4"
            )
        assert receive_message(first_socket, "peer", lambda message: message.get("left"))["peer"]["name"] == "Teammate"


def test_unauthorised_users_and_other_origins_are_rejected(server, annotator):
    case = annotator.create_case()
    for client, origin in [
        (Client(server.url), None),
        (server.create_client("outsider"), None),
        (annotator, "http://127.0.0.1:1"),
    ]:
        with pytest.raises(InvalidStatus, match="403"), open_socket(client, case, origin=origin):
            pass


def test_invalid_case_id_is_rejected(annotator):
    with pytest.raises(InvalidStatus, match="403"), open_socket(annotator, "nope"):
        pass
