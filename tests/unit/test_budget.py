import asyncio
from collections import deque
from random import Random

import pytest

from kafka2bq.runtime import Account, Budget
from kafka2bq.units import KiB, MiB

LIMIT = 96 * MiB


def fill(account, step=1):
    """Take room as a table with a backlog does. Returns the leases."""
    leases = []
    while room := account.room:
        leases.append(account.lease(min(room, step)))
    return leases


def test_overdraft_must_be_paid_back_before_there_is_room():
    account = Account(Budget(100))
    lease = account.lease(account.room)
    lease.resize(250)

    lease.resize(100)
    assert account.room == 0

    lease.resize(99)
    assert account.room == 1


def test_one_release_lets_in_only_what_fits():
    account = Account(Budget(100))
    first, _ = fill(account, step=60)

    first.release()

    assert [lease.size for lease in fill(account, step=25)] == [25, 25, 10]


def test_busy_account_does_not_starve_the_others():
    budget = Budget(1000)
    busy, other = Account(budget), Account(budget)

    fill(busy, step=1000)

    for _ in range(3):
        with other.lease(other.room) as lease:
            assert lease.size > 0
        assert fill(busy, step=1000) == []


def test_stuck_account_leaves_room_for_another():
    budget = Budget(100)
    stuck, other = Account(budget), Account(budget)
    leases = fill(stuck)
    other.lease(5)
    assert stuck.room == 0 < other.room

    for lease in leases[40:]:
        lease.release()
    assert stuck.room > 0
    assert budget.used == 45


def test_lease_is_given_back_on_an_error_and_only_once():
    account = Account(budget := Budget(100))
    other = account.lease(10)

    with pytest.raises(asyncio.CancelledError), account.lease(30) as lease:
        raise asyncio.CancelledError
    lease.release()

    assert account.used == budget.used == other.size == 10


def test_bytes_of_no_one_table_take_room_from_all():
    account = Account(budget := Budget(100))

    with budget.lease(70):
        assert (account.room, account.used) == (30, 0)
    assert account.room == 100


@pytest.mark.parametrize("tables", [1, 2, 30, 1000])
@pytest.mark.parametrize("step", [20 * KiB, LIMIT])
def test_one_bound_holds_for_any_number_of_accounts(tables, step):
    budget = Budget(LIMIT)
    accounts = [Account(budget) for _ in range(tables)]

    for account in accounts:
        fill(account, step)

    assert [account.room for account in accounts] == [0] * tables
    assert LIMIT // 2 < budget.used == sum(account.used for account in accounts) <= LIMIT


@pytest.mark.parametrize("tables", [2, 30, 1000])
def test_quiet_account_gets_its_reserve_whatever_the_others_do(tables):
    random, budget = Random(tables), Budget(LIMIT)
    quiet, *others = (Account(budget) for _ in range(tables))
    leases = []

    for _ in range(5000):
        if leases and random.random() < 0.2:
            leases.pop(random.randrange(len(leases))).release()
        elif room := (account := random.choice(others)).room:
            leases.append(account.lease(min(room, random.choice([KiB, MiB, LIMIT]))))
        assert quiet.room >= LIMIT // 8 // tables
        assert budget.used + quiet.room <= LIMIT


@pytest.mark.parametrize("busy", [2, 3, 10])
def test_busy_accounts_settle_at_equal_shares_whichever_came_first(busy):
    budget, step = Budget(LIMIT), 64 * KiB
    accounts = [Account(budget) for _ in range(100)][:busy]
    leases = {account: deque(fill(account, step)) for account in accounts}
    assert accounts[0].used > 2 * accounts[-1].used

    for _ in range(2000):
        for account, held in leases.items():
            held.popleft().release()
            held += fill(account, step)

    shares = [account.used for account in accounts]
    assert max(shares) < 1.1 * min(shares)
    assert sum(shares) > LIMIT // 2


def test_stuck_tables_that_each_overdraw_by_a_row_leave_the_quiet_one_its_reserve():
    budget, row_with_its_record = Budget(LIMIT), 12_000
    quiet, *stuck = (Account(budget) for _ in range(1000))

    for account in stuck:
        account.lease(account.room + row_with_its_record)

    assert quiet.room == budget.reserve > 0
