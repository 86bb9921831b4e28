//! The policy, on a clock of the test's own.

use super::*;

const MS: Duration = Duration::from_millis(1);
const RULES: Rules =
    Rules { target: MS, lease: Duration::from_millis(500), dormant: Duration::from_secs(100) };

struct Run {
    policy: Policy,
    now: Instant,
}

impl Run {
    /// Clients are numbered from 0, and each is its priority and weight.
    fn new(clients: &[(i32, u32)]) -> Self {
        Self::pacing(clients, false)
    }

    fn pacing(clients: &[(i32, u32)], paces: bool) -> Self {
        let (mut policy, now) = (Policy::new(RULES), Instant::now());
        for (id, &(priority, weight)) in (0..).zip(clients) {
            policy.join(id, Account { priority, weight, ..Account::default() }, paces, now);
        }
        Self { policy, now }
    }

    fn ask(&mut self, id: Id) {
        self.policy
            .request(id, Launch { kernel: "k".into(), groups: 1, least_us: 0 }, self.now)
            .unwrap();
    }

    fn granted_after(&mut self, time: Duration) -> Option<Id> {
        self.now += time;
        let mut messages = self.policy.decide(self.now).into_iter();
        messages
            .find(|(_, message)| matches!(message, FromScheduler::Grant { .. }))
            .map(|(id, _)| id)
    }

    /// So many turns of clients that always have more to do, each as long as `length` says.
    fn turns(&mut self, count: usize, length: impl Fn(Id) -> Duration) -> Vec<Id> {
        let turn = |_| {
            let id = self.granted_after(Duration::ZERO).unwrap();
            self.now += length(id);
            self.policy.done(id, Work::default(), self.now).unwrap();
            self.ask(id);
            id
        };
        (0..count).map(turn).collect()
    }

    fn account(&self, id: usize) -> Account {
        self.policy.status().clients.remove(id)
    }
}

#[test]
fn shares_of_time_follow_the_weights_however_long_the_turns_are() {
    let mut run = Run::new(&[(0, 2), (0, 1), (0, 5)]);
    (0..3).for_each(|id| run.ask(id));
    // So many that a single long turn is well below the tolerance.
    run.turns(40_000, |id| [MS / 3, 7 * MS, MS][id as usize]);
    for (id, share) in [0.25, 0.125, 0.625].into_iter().enumerate() {
        assert!(
            (run.account(id).share.unwrap() / share - 1.0).abs() < 0.01,
            "{:?}",
            run.account(id)
        );
    }
}

#[test]
fn a_higher_priority_goes_first_and_starves_nobody() {
    let mut run = Run::new(&[(-1, 1000), (5, 1)]);
    (0..2).for_each(|id| run.ask(id));
    let turns = run.turns(303, |_| MS);
    assert_eq!(Vec::from_iter((0..303).filter(|&turn| turns[turn] == 0)), [100, 201, 302]);
}

#[test]
fn a_pause_earns_only_a_limited_credit() {
    let mut run = Run::new(&[(0, 1), (0, 1)]);
    run.ask(0);
    run.turns(10_000, |_| MS);
    run.ask(1);
    let burst = run.turns(200, |_| MS).into_iter().take_while(|&id| id == 1).count();
    assert!((50..=52).contains(&burst), "{burst}");
}

#[test]
fn a_turn_that_never_ends_holds_an_equal_for_the_lease_and_a_more_urgent_one_for_less() {
    for (priority, limit, overtaken) in
        [(-1, RULES.lease, 0), (0, RULES.lease, 0), (1, 3 * MS / 2, 1)]
    {
        let mut run = Run::new(&[(0, 1), (priority, 1)]);
        run.ask(0);
        assert_eq!(run.granted_after(Duration::ZERO), Some(0));
        run.ask(1);
        assert_eq!(run.policy.next_decision(), Some(run.now + limit));
        assert_eq!(
            [limit - MS / 100, MS / 100].map(|time| run.granted_after(time)),
            [None, Some(1)]
        );
        assert_eq!(run.account(0).overtaken, overtaken);
        let waited = run.account(1).waits.unwrap().max_us as f64;
        assert!((waited / micros(limit) as f64 - 1.0).abs() < 0.01);
    }
}

#[test]
fn a_more_urgent_client_does_not_wait_for_a_slice_that_is_known_to_overrun() {
    let mut run = Run::new(&[(0, 1), (0, 1), (1, 1)]);
    run.policy
        .request(0, Launch { kernel: "k".into(), groups: 1, least_us: 6000 }, run.now)
        .unwrap();
    assert_eq!(run.granted_after(Duration::ZERO), Some(0));
    run.ask(1);
    assert_eq!(run.granted_after(Duration::ZERO), None);
    run.ask(2);
    assert_eq!(run.granted_after(Duration::ZERO), Some(2));
}

#[test]
fn a_client_alone_runs_until_another_comes() {
    let mut run = Run::new(&[(0, 1)]);
    run.ask(0);
    assert_eq!(
        run.policy.decide(run.now),
        [(0, FromScheduler::Grant { budget_us: None, open: false, outranks: false })]
    );
    run.now += Duration::from_secs(3600);
    run.policy.join(1, Account { weight: 1, ..Account::default() }, false, run.now);
    run.ask(1);
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall)]);
    run.policy.done(0, Work::default(), run.now + MS).unwrap();
    assert_eq!(
        run.policy.decide(run.now + MS),
        [(1, FromScheduler::Grant { budget_us: Some(1000), open: false, outranks: false })]
    );
    assert_eq!((run.account(0).held_us, run.account(0).expired), (1000, 0));
}

#[test]
fn a_client_that_leaves_frees_the_device_at_once() {
    let mut run = Run::new(&[(0, 1), (0, 1), (0, 1)]);
    (0..2).for_each(|id| run.ask(id));
    assert_eq!(run.granted_after(Duration::ZERO), Some(0));
    assert_eq!(run.policy.leave(0, run.now).unwrap().state, "gone");
    assert_eq!(run.granted_after(Duration::ZERO), Some(1));
}

const OPEN: FromScheduler =
    FromScheduler::Grant { budget_us: Some(1000), open: true, outranks: false };
const URGENT: FromScheduler =
    FromScheduler::Grant { budget_us: Some(1000), open: false, outranks: true };
const UNLIMITED: FromScheduler =
    FromScheduler::Grant { budget_us: None, open: false, outranks: false };

#[test]
fn a_turn_beside_idle_clients_is_open_until_a_more_urgent_one_asks() {
    let mut run = Run::pacing(&[(0, 1), (1, 1)], true);
    run.ask(0);
    assert_eq!(run.policy.decide(run.now), [(0, OPEN)]);
    run.now += Duration::from_secs(60);
    assert_eq!((run.policy.decide(run.now), run.policy.next_decision()), (vec![], None));
    run.ask(1);
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall), (1, URGENT)]);
    run.policy.done(0, Work::default(), run.now).unwrap();
    run.ask(0);
    assert_eq!(run.granted_after(MS / 2), None);
    run.policy.done(1, Work::default(), run.now).unwrap();
    assert_eq!(run.policy.decide(run.now), [(0, OPEN)]);
    assert_eq!((run.account(0).held_us, run.account(0).expired), (60_000_000, 0));
}

#[test]
fn an_open_turn_lasts_the_target_time_against_an_equal_who_then_catches_up_by_only_so_much() {
    let mut run = Run::pacing(&[(0, 1), (0, 1)], true);
    run.ask(0);
    assert_eq!(run.granted_after(Duration::ZERO), Some(0));
    run.ask(1);
    assert_eq!(
        (run.policy.decide(run.now), run.policy.next_decision()),
        (vec![], Some(run.now + MS))
    );
    run.now += Duration::from_secs(60);
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall)]);
    run.policy.done(0, Work::default(), run.now).unwrap();
    run.ask(0);
    assert_eq!(run.turns(150, |_| MS).into_iter().filter(|&id| id == 0).count(), 50);
}

#[test]
fn an_open_turn_is_recalled_when_the_other_client_leaves() {
    let mut run = Run::pacing(&[(0, 1), (0, 1)], true);
    run.ask(0);
    assert_eq!(run.granted_after(Duration::ZERO), Some(0));
    run.policy.leave(1, run.now);
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall)]);
}

#[test]
fn a_client_that_pauses_for_its_copies_still_gets_its_share() {
    let mut run = Run::pacing(&[(0, 2), (0, 1)], true);
    run.ask(1);
    for _ in 0..100 {
        assert_eq!(run.granted_after(Duration::ZERO), Some(1));
        run.now += 20 * MS;
        run.ask(0);
        assert_eq!(run.policy.decide(run.now), [(1, FromScheduler::Recall)]);
        run.policy.done(1, Work::default(), run.now).unwrap();
        run.ask(1);
        let mut turns = 0;
        while turns < 60 {
            let id = run.granted_after(Duration::ZERO).unwrap();
            (run.now, turns) = (run.now + MS, turns + u32::from(id == 0));
            run.policy.done(id, Work::default(), run.now).unwrap();
            if turns < 60 {
                run.ask(id);
            }
        }
    }
    assert!((run.account(0).share.unwrap() - 2.0 / 3.0).abs() < 0.01, "{:?}", run.account(0));
}

#[test]
fn a_dormant_client_counts_as_gone_until_it_asks_again() {
    let mut run = Run::pacing(&[(0, 1), (1, 1)], true);
    let renew = |run: &mut Run| {
        run.policy.done(0, Work::default(), run.now).unwrap();
        run.ask(0);
        run.policy.decide(run.now)
    };
    run.ask(0);
    assert_eq!(run.policy.decide(run.now), [(0, OPEN)]);
    run.now += RULES.dormant;
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall)]);
    assert_eq!(renew(&mut run), [(0, UNLIMITED)]);
    run.ask(1);
    assert_eq!(run.policy.decide(run.now), [(0, FromScheduler::Recall), (1, URGENT)]);
    run.policy.done(1, Work::default(), run.now).unwrap();
    run.now += RULES.dormant - MS;
    assert_eq!(renew(&mut run), [(0, OPEN)]);
}
