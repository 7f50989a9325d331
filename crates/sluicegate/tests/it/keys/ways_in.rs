//! Every way to submit takes a key and a priority.

use super::*;

#[test]
fn every_way_in_takes_a_key_and_a_priority() {
    let pool = sized(4, 50).max_per_key(1).build().unwrap();
    let log = Log::new();
    let gate = occupy_with(&pool, "k");
    let low = || pool.task().key("k").priority(Priority::Low);
    let queued = |count| {
        eventually("it was queued", || {
            pool.stats().priorities[2].queued == count
        })
    };

    low().execute(log.note("execute")).unwrap();
    let run = Polled::pending(low().run(log.note("run")));
    block_on(low().reserve())
        .unwrap()
        .execute(log.note("reserve"))
        .ok()
        .unwrap();
    let timers = Scheduler::new(pool.handle());
    let once = timers
        .once(Duration::ZERO)
        .key("k")
        .priority(Priority::Low)
        .spawn(log.note("once"));
    queued(4);
    let every = timers
        .every(PATIENCE)
        .first_after(Duration::ZERO)
        .key("k")
        .priority(Priority::Low);
    let ticks = log.clone();
    let items = log.clone();
    let _periodic = every.start(move || ticks.push("every")).unwrap();
    queued(5);
    let batch = pool
        .batch()
        .key("k")
        .priority(Priority::Low)
        .map([()], move |()| items.push("batch"));
    std::thread::scope(|scope| {
        scope.spawn(|| batch.for_each(Result::unwrap));
        queued(6);
        assert!(log.take().is_empty());
        gate.open();
    });
    assert_eq!(
        log.take(),
        ["execute", "run", "reserve", "once", "every", "batch"]
    );
    assert_eq!(
        (run.finish(), outcome(once.ok().unwrap())),
        (Ok(()), Ok(()))
    );
}

#[test]
fn the_steps_of_a_request_have_its_key_and_priority() {
    let pool = ordered(2, 10);
    let gate = occupy_with(&pool, "k");
    let request = sluicegate::Request::new().key("k").priority(Priority::Low);
    let steps = request.enter(|| [pool.spawn(|| 1).unwrap(), pool.spawn(|| 2).unwrap()]);
    assert_eq!(pool.stats().priorities[2].queued, 2);
    gate.open();
    assert_eq!(steps.map(outcome), [Ok(1), Ok(2)]);
}

#[cfg(feature = "tower")]
#[test]
fn the_layer_refuses_a_flooder_and_passes_on_the_key_of_another() {
    use http::{Request, Response};
    use tower::{Layer, ServiceExt, service_fn};

    let pool = ordered(2, 32);
    let gates = ["/loud", "/quiet"].map(|key| occupy_with(&pool, key));
    flood(&pool, "/loud");
    let handler = service_fn(|_| async {
        pool.run(|| ()).await?;
        Ok::<_, Error>(Response::new(String::new()))
    });
    let layer = sluicegate::http::ShedLayer::new(pool.handle())
        .key(|call: &Request<()>| call.uri().path().to_owned())
        .priority(|_: &Request<()>| Priority::Normal);
    let call = |path| {
        layer
            .layer(handler)
            .oneshot(Request::get(path).body(()).unwrap())
    };

    assert_eq!(block_on(call("/loud")).unwrap().status(), 503);
    let quiet = Polled::pending(call("/quiet"));
    gates[1].open();
    assert_eq!(quiet.finish().unwrap().status(), 200);
    let loud = pool
        .stats()
        .keys
        .into_iter()
        .find(|it| it.key == "/loud".into());
    assert_eq!(loud.map(|it| it.refused), Some(2));
}

#[test]
fn equal_numbers_are_one_key_as_are_equal_texts_and_the_addresses_of_one_network() {
    let numbers: [Key; 4] = [7_u32.into(), 7_i32.into(), 7_i64.into(), 7_u128.into()];
    assert_eq!(numbers, [(); 4].map(|()| Key::from(7_u64)));
    assert_ne!(Key::from(-1), Key::from(u64::MAX));
    assert_ne!(Key::from(1_u128 << 64), Key::from(0));
    assert_eq!(Key::from(-7).to_string(), "-7");

    let text = String::from("acme");
    let texts: [Key; 3] = [
        text.as_str().into(),
        (&text).into(),
        std::sync::Arc::<str>::from("acme").into(),
    ];
    assert_eq!(texts, [(); 3].map(|()| Key::from(text.clone())));

    let address = |text: &str| Key::from(text.parse::<IpAddr>().unwrap());
    assert_eq!(address("2001:db8::1"), address("2001:db8::ffff:2"));
    assert_ne!(address("2001:db8::1"), address("2001:db8:0:1::1"));
    assert_eq!(address("2001:db8::1").to_string(), "2001:db8::/64");
    assert_ne!(address("::ffff:10.0.0.1"), address("::ffff:10.0.0.2"));
}

#[test]
fn p15_a_waiter_with_too_little_time_does_not_hold_up_another_key() {
    use crate::support::{Gate, Polled, sized, teach};
    use std::time::Duration;

    let clock = sluicegate::ManualClock::new();
    let pool = sized(1, 4)
        .clock(&clock)
        .when_full(sluicegate::WhenFull::Wait(Duration::MAX));
    let pool = pool.build().unwrap();
    teach(&pool, &clock, 10, Duration::from_millis(100));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let queued = [(); 4].map(|()| pool.spawn(|| ()).unwrap());
    let hurried = pool.task().key("a").timeout(Duration::from_millis(50));
    let _hurried = Polled::pending(hurried.run(|| ()));
    let _patient = Polled::pending(pool.task().key("b").run(|| ()));
    for task in queued {
        task.cancel();
    }
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.waiting), (1, 1));
}
