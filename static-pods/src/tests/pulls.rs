//! When a pull is given up, how it is measured, and with which login it is made.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use crate::{
    cri::{Download, grpc::Fault},
    logins::for_image,
    pull::{Meter, Setbacks},
};

/// The first of a hundred tries, 30 s apart, that is final. `world` gives the status, whether the
/// link is up, and whether the try got further than any before.
fn last_try(world: impl Fn(u32) -> (Option<u32>, bool, bool)) -> Option<u32> {
    let (mut setbacks, start, pause) =
        (Setbacks::default(), Instant::now(), Duration::from_secs(30));
    (0..100).find(|&number| {
        let (code, online, gained) = world(number);
        let fault = Fault { code, message: String::new() };
        setbacks.are_final(&fault, online, gained, start + pause * number, pause * 4)
    })
}

#[test]
fn only_the_registry_can_fail_a_release() {
    assert_eq!(last_try(|_| (Some(5), true, false)), Some(0));
    assert_eq!(last_try(|_| (Some(2), true, false)), Some(4));
    assert_eq!(last_try(|number| (Some(2), number != 3, false)), Some(8));
    assert_eq!(last_try(|_| (Some(5), false, false)), None, "offline");
    assert_eq!(last_try(|_| (None, true, false)), None, "the runtime is down");
    assert_eq!(last_try(|number| (Some(2), true, number % 4 == 0)), None, "it gains");
}

#[test]
fn bytes_that_are_fetched_again_or_were_left_by_others_are_no_gain() {
    let downloads = |done| {
        let download = |name: &str, done| Download { name: name.into(), done, size: 100 };
        vec![download("stale", 7), download("layer", done)]
    };
    let mut meter = Meter::default();
    meter.begin(downloads(0));
    let mut read = |done| (meter.read(Some(downloads(done))), meter.done(), meter.size());
    assert_eq!(
        [read(60), read(60), read(10)],
        [(true, 60, 100), (false, 60, 100), (true, 60, 100)]
    );
}

#[test]
fn a_login_goes_only_to_its_registry() {
    let login = |user: &str| json!({"username": user, "password": "secret"});
    let file = json!({"auths": {
        "https://index.docker.io/v1/": {"auth": "aHViOnNlOmNyZXQ="},
        "example.com": login("whole"),
        "example.com/team": login("team"),
        "*.example.com:5000": login("any"),
    }});
    for (image, users) in [
        ("busybox:1", "hub"),
        ("docker.io/library/busybox", "hub"),
        ("example.com/team/web", "team whole"),
        ("example.com/web", "whole"),
        ("eu.example.com:5000/web", "any"),
        ("eu.example.com/web", ""),
        ("example.com.test/web", ""),
        ("localhost/web", ""),
    ] {
        let found = for_image(file.to_string().as_bytes(), image);
        assert_eq!(
            found.iter().map(|it| &*it.user).collect::<Vec<_>>().join(" "),
            users,
            "{image}"
        );
    }
    assert_eq!(for_image(file["auths"].to_string().as_bytes(), "busybox")[0].password, "se:cret");
}
