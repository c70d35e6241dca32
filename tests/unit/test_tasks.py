import asyncio
import weakref

import pytest

from kafka2bq.runtime import Supervisor, now, run_until, wait_for_signal, wait_while
from tests.unit.support import forever, in_virtual_time, settle


async def give(value):
    return value


async def fail(message="broken"):
    raise ValueError(message)


async def cancel_itself():
    raise asyncio.CancelledError


async def keep(*jobs):
    async with Supervisor() as supervisor:
        for job in jobs:
            supervisor.spawn_daemon(job)
        await forever()


async def test_end_of_the_block_cancels_its_tasks():
    async with Supervisor() as supervisor:
        started = supervisor.spawn(forever())
        await settle()
        unstarted = supervisor.spawn(forever())
    assert started.cancelled()
    assert unstarted.cancelled()


async def test_jobs_of_an_owner_are_cancelled_in_the_order_of_their_start():
    ended = []
    async with Supervisor() as supervisor:
        tasks = [supervisor.spawn(forever(), owner="owner") for _ in range(50)]
        for task in tasks:
            task.add_done_callback(ended.append)
        await settle()
        supervisor.cancel_jobs_of("owner")
        await supervisor.idle()
    assert ended == tasks


async def test_first_error_ends_the_block_bare_and_leaves_the_owner_uncancelled():
    with pytest.raises(ValueError, match="first"):
        await keep(forever(), fail("first"), fail("second"))
    await settle()
    assert asyncio.current_task().cancelling() == 0


async def test_background_task_that_returns_unasked_is_an_error():
    with pytest.raises(RuntimeError, match="give ended unasked"):
        await keep(give(1))


@pytest.mark.parametrize("start", [Supervisor.spawn, Supervisor.spawn_daemon])
async def test_background_task_that_ends_by_a_stray_cancellation_is_an_error(start):
    async def block():
        async with Supervisor() as supervisor:
            start(supervisor, cancel_itself())
            await forever()

    with pytest.raises(RuntimeError, match="cancel_itself ended unasked"):
        await block()


@pytest.mark.parametrize(("job", "error"), [(fail, ValueError), (cancel_itself, RuntimeError)])
async def test_failure_in_the_last_turn_of_the_block_is_not_lost(job, error):
    async def block():
        async with Supervisor() as supervisor:
            supervisor.spawn(job())
            await asyncio.sleep(0)

    with pytest.raises(error):
        await block()


async def test_failure_while_cleaning_up_is_raised_unless_the_block_has_its_own():
    async def untidy():
        try:
            await forever()
        finally:
            await fail("in the task")

    async def block(ending):
        async with Supervisor() as supervisor:
            supervisor.spawn(untidy())
            await settle()
            await ending

    with pytest.raises(ValueError, match="in the task"):
        await block(give(None))
    with pytest.raises(ValueError, match="in the block"):
        await block(fail("in the block"))


async def test_idle_waits_for_tasks_that_are_spawned_meanwhile():
    later = []

    async def spawn_another():
        later.append(supervisor.spawn(settle()))

    async with Supervisor() as supervisor:
        supervisor.spawn(spawn_another())
        await supervisor.idle()
    assert not later[0].cancelled()


async def test_task_that_is_spawned_while_the_block_ends_is_cancelled_too():
    later = []

    async def spawn_on_the_way_out():
        try:
            await forever()
        finally:
            later.append(supervisor.spawn(forever()))

    async with Supervisor() as supervisor:
        supervisor.spawn(spawn_on_the_way_out())
        await settle()
    assert later[0].cancelled()


async def test_no_task_outlives_a_block_that_is_cancelled_twice():
    may_end = asyncio.Event()

    async def slow_to_end():
        try:
            await forever()
        finally:
            await may_end.wait()

    owner = asyncio.create_task(keep(slow_to_end()))
    for _ in range(2):
        await settle()
        owner.cancel()
    await settle()
    assert not owner.done()

    may_end.set()
    await settle()
    assert owner.cancelled()


async def test_inner_error_that_is_caught_does_not_hide_an_outer_one():
    async def blocks():
        async with Supervisor() as outer:
            outer.spawn(cancel_itself())
            try:
                await keep(fail())
            except ValueError:
                await forever()

    owner = asyncio.create_task(blocks())
    await settle()
    with pytest.raises(RuntimeError, match="ended unasked"):
        owner.result()


async def test_timeout_around_a_block_is_still_a_timeout():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await keep(forever())


async def test_run_until_gives_the_result_of_a_job_that_comes_first():
    assert await run_until(asyncio.Event(), give(7)) == 7


async def test_run_until_cancels_the_job_when_the_event_comes_first():
    event, tasks_before = asyncio.Event(), asyncio.all_tasks()
    asyncio.get_running_loop().call_soon(event.set)
    assert await run_until(event, forever()) is None
    assert asyncio.all_tasks() == tasks_before


async def test_run_until_keeps_a_result_that_ties_with_the_event():
    event = asyncio.Event()
    event.set()
    assert await run_until(event, give(7)) == 7


@pytest.mark.parametrize(("job", "error"), [(fail, ValueError), (cancel_itself, RuntimeError)])
async def test_run_until_does_not_take_a_failed_job_for_the_event(job, error):
    with pytest.raises(error):
        await run_until(asyncio.Event(), job())


async def test_cancelling_the_jobs_of_one_owner_is_no_error_and_spares_the_others():
    async with Supervisor() as supervisor:
        first, second, other = (supervisor.spawn(forever(), owner) for owner in ("a", "a", "b"))
        supervisor.spawn_daemon(forever(), owner="a")
        await settle()

        supervisor.cancel_jobs_of("a")
        supervisor.cancel_jobs_of("one that has none")
        later = supervisor.spawn(forever(), owner="a")
        await settle()

        assert [each.cancelled() for each in (first, second, other, later)] == [True, True, False, False]


async def test_owner_is_forgotten_when_its_last_job_ends():
    owner = asyncio.Event()
    reference = weakref.ref(owner)
    async with Supervisor() as supervisor:
        supervisor.spawn(give(1), owner)
        del owner
        await supervisor.idle()

        assert reference() is None


async def test_error_in_a_timer_ends_the_block():
    async def block():
        async with Supervisor() as supervisor:
            supervisor.call_later(0, lambda: 1 / 0)
            await forever()

    with pytest.raises(ZeroDivisionError):
        await block()


@in_virtual_time
async def test_waiting_for_a_signal_ends_at_the_signal_or_the_time_and_clears_it():
    event = asyncio.Event()
    asyncio.get_running_loop().call_later(1, event.set)
    await wait_for_signal(event, 5)
    assert (round(now()), event.is_set()) == (1, False)

    await wait_for_signal(event, 10)
    assert (round(now()), event.is_set()) == (11, False)

    event.set()
    await wait_for_signal(event)
    assert (round(now()), event.is_set()) == (11, False)


@in_virtual_time
async def test_waiting_on_a_condition_ends_with_it_or_at_the_deadline():
    await wait_while(lambda: now() < 2, deadline=5)
    assert round(now()) == 2

    await wait_while(lambda: True, deadline=5)
    assert round(now()) == 5
