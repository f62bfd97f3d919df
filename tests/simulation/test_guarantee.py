"""A quick share of the simulation. benchmarks/guarantee.py runs it whole."""

import random
from datetime import timedelta

from stackwatch.app.watching import deliver
from stackwatch.store.heard import HeardCauses
from stackwatch.store.watches import Watches
from tests.simulation.run import open_simulation


async def test_nothing_is_lost_or_repeated_and_the_simulation_would_notice(redis, redis_url, monkeypatch):
    async with open_simulation(redis, redis_url) as simulation:
        first, cases = simulation.episodes[0], simulation.cases
        of_first = [seed for seed, case in enumerate(cases) if case[0] is first]
        in_a_send = [seed for seed in of_first if cases[seed][3] == "post"]
        for seed in [*in_a_send, *random.Random(0).sample(range(10_000), 60)]:
            outcome = await simulation.seed(seed)
            assert outcome.faults and outcome.holds, f"seed {seed}: {outcome}"
        assert await simulation.seed(seed) == outcome

        with monkeypatch.context() as hasty:
            hasty.setattr(deliver, "SHOWS_IF_UNANSWERED", timedelta(0))
            assert not all([(await simulation.seed(seed)).holds for seed in in_a_send])

        overtaken = []

        async def commit_and_note(self, *what, commit=Watches.commit, **how):
            if not (is_done := await commit(self, *what, **how)):
                overtaken.append(seed)
            return is_done

        with monkeypatch.context() as noting:
            noting.setattr(Watches, "commit", commit_and_note)
            for seed, (episode, _, fault, _) in enumerate(cases):
                if len(episode.found) == 2 and fault == "pause" and not overtaken:
                    assert (await simulation.seed(seed)).holds, f"seed {seed}"
        assert overtaken, "no replica told a cause while another was about to"

        async def commit_over_what_was_heard(self, claim, *what, heard=None, commit=Watches.commit, **how):
            heard = heard and (await HeardCauses(redis).get(claim.watch), heard[1])
            return await commit(self, claim, *what, heard=heard, **how)

        with monkeypatch.context() as careless:
            careless.setattr(Watches, "commit", commit_over_what_was_heard)
            assert not (await simulation.seed(overtaken[0])).holds

        async def commit_without_the_outbox(
            self, claim, poll_state, ledger, items, commit=Watches.commit, **how
        ):
            return await commit(self, claim, poll_state, ledger, (), **how)

        monkeypatch.setattr(Watches, "commit", commit_without_the_outbox)
        assert (await simulation.play(first, {}, random.Random(0))).lost
