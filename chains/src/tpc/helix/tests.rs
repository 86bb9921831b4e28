//! Compares the filter's steps with a helix computed in `f64` with the system's trigonometry.

use proptest::prelude::*;

use super::*;
use crate::tpc::detector::NOMINAL_FIELD;

type Parameters = [f64; 5];

fn tpc() -> Detector {
    Detector::new(NOMINAL_FIELD, false)
}

/// The helix through `start` at `x`, on the plane `to_x` of a frame that is turned by `angle`.
fn exact(x: f64, [y, z, s, t, q]: Parameters, angle: f64, to_x: f64) -> Parameters {
    let (curvature, direction) = (-q * f64::from(tpc().b), s.asin() - angle);
    let (x, y) = (x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin());
    // A helix that moves toward lower x is described by its reverse.
    let (curvature, direction, t, q) = match direction.cos() > 0.0 {
        true => (curvature, direction, t, q),
        false => (-curvature, direction + std::f64::consts::PI, -t, -q),
    };
    let (start, end) = (direction.sin().asin(), (direction.sin() + curvature * (to_x - x)).asin());
    [y + (start.cos() - end.cos()) / curvature, z + t * (end - start) / curvature, end.sin(), t, q]
}

/// Column `j` is the change of all parameters for one of parameter `j`.
fn finite_differences(at: Parameters, map: impl Fn(Parameters) -> Parameters) -> [Parameters; 5] {
    std::array::from_fn(|j| {
        let [low, high] = [-1e-5, 1e-5]
            .map(|step| map(std::array::from_fn(|k| at[k] + if k == j { step } else { 0.0 })));
        std::array::from_fn(|i| (high[i] - low[i]) / 2e-5)
    })
}

/// The same, from what `change` does to a covariance that has only the variance of parameter `j`.
fn jacobian(
    state: State,
    change: impl Fn(&mut Filter) -> bool,
) -> Option<([Parameters; 5], State)> {
    // So large that the scattering is lost in it.
    const VARIANCE: f32 = 1e6;
    let (mut columns, mut end) = ([[0.0; 5]; 5], state);
    for (j, column) in columns.iter_mut().enumerate() {
        let c = Covariance::diagonal(std::array::from_fn(|k| if k == j { VARIANCE } else { 0.0 }));
        let mut filter = Filter::new(Estimate { state, c });
        change(&mut filter).then_some(())?;
        // This loses the sign of a whole column, which no covariance depends on.
        let scale = (filter.c.at(j, j) * VARIANCE).sqrt();
        (*column, end) =
            (std::array::from_fn(|i| (filter.c.at(i, j) / scale).into()), filter.state);
    }
    Some((columns, end))
}

fn parameters(state: State) -> Parameters {
    [state.y, state.z, state.s, state.t, state.q].map(f64::from)
}

fn is_close(actual: f64, expected: f64) -> bool {
    (actual - expected).abs() <= 2e-3 * expected.abs() + 2e-4
}

fn states() -> impl Strategy<Value = State> {
    let q = prop_oneof![-15.0..-0.05_f32, 0.05..15_f32];
    (85.0..245_f32, -15.0..15_f32, -0.9..0.9_f32, -1.5..1.5_f32, q)
        .prop_map(|(x, y, s, t, q)| State { x, y, z: 10.0, s, t, q })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_step_has_the_jacobian_of_finite_differences(state in states(), dx in -40.0..40_f32) {
        let x = state.x + dx;
        let step = |form| jacobian(state, |filter| filter.step(&tpc(), x, 0.9, form));
        let (Some((full, end)), Some((projected, _))) = (step(Form::Full), step(Form::Projections)) else { return Ok(()) };
        let map = |start| exact(state.x.into(), start, 0.0, x.into());
        let (expected, moved) = (finite_differences(parameters(state), map), map(parameters(state)));
        for (i, j) in (0..5).flat_map(|i| (0..5).map(move |j| (i, j))) {
            prop_assert!((parameters(end)[i] - moved[i]).abs() < 1e-3);
            prop_assert!(is_close(full[j][i], expected[j][i]), "d{i}/d{j} is {}, not {}", full[j][i], expected[j][i]);
            let is_left_out = i == Z && (j == S || j == Q);
            let expected = if is_left_out { 0.0 } else { expected[j][i] };
            prop_assert!(is_close(projected[j][i], expected));
        }
    }

    /// As in the original, a turn leaves out what moving back to the new plane does to z and s.
    #[test]
    fn a_turn_of_the_frame_has_the_diagonal_of_finite_differences(state in states(), tens in -12..=12) {
        let turned = jacobian(state, |filter| filter.rotate(&tpc(), tens, true));
        let Some((actual, end)) = turned.filter(|(_, end)| end.s.abs() < 0.95) else { return Ok(()) };
        let map = |start| exact(state.x.into(), start, f64::from(10 * tens).to_radians(), end.x.into());
        let (expected, moved) = (finite_differences(parameters(state), map), map(parameters(state)));
        for i in 0..5 {
            prop_assert!((parameters(end)[i] - moved[i]).abs() < 1e-3);
            prop_assert!(is_close(actual[i][i], expected[i][i].abs()), "d{i}/d{i} is {}, not {}", actual[i][i], expected[i][i]);
        }
    }
}

#[test]
fn the_arc_sine_is_good_to_a_millionth() {
    for sine in (1..1000).map(|step| step as f32 / 1000.0) {
        let (ours, exact) = (sine * arc_over_chord(sine * sine), f64::from(sine).asin());
        assert!((f64::from(ours) / exact - 1.0).abs() < 1e-6, "asin({sine}) is not {ours}");
    }
}

#[test]
fn the_length_of_a_step_changes_with_the_momentum_as_a_circle_does_up_to_half_a_turn() {
    let (b, q) = (tpc().b, 14.0);
    for s0 in (5..=99).map(|step| step as f32 / 100.0) {
        let dx = 2.0 * s0 / (q * b);
        let actual = f64::from(Arc::new(s0, q, b, dx, MAX_SINE).unwrap().dlength_dq);
        // With a slope of 1, z gains the length.
        let map = |start| exact(0.0, start, 0.0, dx.into());
        let [low, high] =
            [-1e-4, 1e-4].map(|dq| map([0.0, 0.0, s0.into(), 1.0, f64::from(q) + dq]));
        let expected = (high[Z] - low[Z]) / 2e-4;
        assert!((actual / expected - 1.0).abs() < 5e-5, "from {s0}: {actual}, not {expected}");
    }
}

#[test]
fn a_cluster_is_weighed_against_the_estimate() {
    let c = Covariance([3.0, 0.0, 1.0, 0.5, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    let mut filter = Filter::new(Estimate { state: State::default(), c });
    assert_eq!(filter.update(&tpc(), [2.0, -1.0], [1.0, 1.0]), 1.5);
    assert_eq!(parameters(filter.state), [1.5, -0.5, 0.25, 0.0, 0.0]);
    assert_eq!(
        [(Y, Y), (Y, S), (S, S), (Z, Z)].map(|(i, j)| filter.c.at(i, j)),
        [0.75, 0.125, 0.9375, 0.5]
    );
}
