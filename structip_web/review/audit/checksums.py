"""Keyed checksums that detect what a hash chain cannot: a truncated or wholly deleted chain.

Each case's chain has a `Head` row, which sums a keyed term for every HMAC in the chain. The terms are never stored, so
without the secret key nobody can subtract the last events from the sum. Each clinic also has a chain and a head. That
chain holds the entries that belong to no case's log, and the first event of each case, so that deleting a whole case is
detected too. The chain names and the salts are stored or hashed, and must not change.
"""

from uuid import UUID

from django.db import connection
from django.utils.crypto import salted_hmac

from structip_web.interaction.hash_chain import compute_digest
from structip_web.review.models import Entry, Head

CHECKSUM_MODULUS = 2**62


def get_case_chain_name(case_id: UUID) -> str:
    return f"case {case_id}"


def get_clinic_chain_name(clinic_id: int | None) -> str:
    return f"clinic {clinic_id}" if clinic_id else "instance"


def compute_checksum_term(hmac: str) -> int:
    return int(salted_hmac("structip.head", hmac, algorithm="sha256").hexdigest(), 16) % CHECKSUM_MODULUS


def compute_entry_hmac(entry: Entry) -> str:
    position = [entry.clinic_id, entry.number, entry.case_id, entry.item_id, entry.event_id]
    content = [entry.actor_id, f"{entry.created.timestamp():.6f}", entry.topic, entry.kind, entry.text, entry.address]
    return salted_hmac(
        "structip.trail", compute_digest([*map(str, position + content)]), algorithm="sha256"
    ).hexdigest()


def extend_chain(chain_name: str, hmac: str) -> None:
    """Add `hmac` to the length and checksum in the chain's head."""
    statement = (
        f"UPDATE {Head._meta.db_table} SET length = length + 1, checksum = (checksum + %s) %% %s WHERE name = %s"
    )
    with connection.cursor() as cursor:  # every action runs this, and the ORM is slow to compile it
        cursor.execute(statement, [compute_checksum_term(hmac), CHECKSUM_MODULUS, chain_name])


def lock_clinic_chain(clinic_id: int | None) -> Head:
    """Lock and return the clinic's head. The lock covers its chain and rollups until the transaction ends."""
    return Head.objects.select_for_update().get_or_create(pk=get_clinic_chain_name(clinic_id))[0]
