from kafka2bq.runtime import Account, Budget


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
