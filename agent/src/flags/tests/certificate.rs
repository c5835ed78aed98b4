use super::{MEMBER, NODE, assert_refused, settings};

const TOKEN: &str = "--karmada-join-token=abcdef.0123456789abcdef";
const JOINING: &str = "--cluster-name=site --karmada-server-addr=https://centre.example";
const UNPINNED: &str = "--karmada-discovery-token-unsafe-skip-ca-verification";

#[test]
fn who_renews_and_whether_a_secret_is_made_follows_from_the_flags() {
    let pin = format!("--karmada-discovery-token-ca-cert-hash=sha256:{}", "0".repeat(64));
    for (flags, renews, assigned) in [
        (MEMBER.into(), false, None),
        (format!("{MEMBER} --controllers=*,certRotation"), true, Some(true)),
        (format!("{MEMBER} --controllers=certRotation --kubeconfig=m"), true, Some(false)),
        (format!("{MEMBER} {TOKEN}"), true, Some(true)),
        (format!("{NODE} {JOINING} {TOKEN} {pin} --kubeconfig=m"), true, None),
        (format!("{JOINING} --kubeconfig=m --karmada-kubeconfig-namespace=n"), true, Some(true)),
        ("--cluster-name=site --karmada-bootstrap-file=b".into(), true, Some(true)),
    ] {
        let all = settings(&flags);
        assert!(all.warnings.is_empty() && !format!("{all:?}").contains("0123456789abcdef"));
        let found = all.member.unwrap().credentials;
        let found = (found.policy.is_some(), found.secret.map(|place| place.assigned));
        assert_eq!(found, (renews, assigned), "{flags}");
    }
}

#[test]
fn the_flags_that_go_with_a_token_change_the_settings() {
    let with = |flag: &str| format!("{:?}", settings(&format!("{MEMBER} {TOKEN} {flag}")).member);
    for flag in [
        &format!("--karmada-discovery-token-ca-cert-hash=sha256:{}", "0".repeat(64)),
        UNPINNED,
        "--karmada-kubeconfig-namespace=edge",
        "--cert-rotation-checking-interval=7s",
        "--cert-rotation-remaining-time-threshold=0.7",
    ] {
        assert_ne!(with(flag), with("--v=0"), "{flag}");
    }
}

#[test]
fn what_cannot_enrol_is_refused_without_showing_the_token() {
    for (flags, cause) in [
        (format!("--cluster-name=site {TOKEN} {UNPINNED}"), "needs --karmada-server-addr"),
        (format!("{JOINING} {TOKEN}"), "needs --karmada-discovery-token-ca-cert-hash"),
        (format!("{MEMBER} {TOKEN}0"), "expected a bootstrap token"),
        (format!("{MEMBER} {TOKEN} --karmada-discovery-token-ca-cert-hash=ab"), "sha256:"),
        (format!("{MEMBER} {TOKEN} --controllers=*,-certRotation"), "renews its certificate too"),
        (format!("{MEMBER} --cert-rotation-remaining-time-threshold=20"), "at most 1"),
        (format!("{MEMBER} --cert-rotation-checking-interval=0s"), "from 1s"),
    ] {
        assert!(!assert_refused(&flags, &[cause]).contains("0123456789abcdef"));
    }
}

#[test]
fn a_flag_that_the_others_leave_unused_is_warned_of() {
    for flags in [
        format!("{MEMBER} --cert-rotation-checking-interval=1m"),
        format!("{MEMBER} {UNPINNED}"),
        format!("{JOINING} --karmada-context=other"),
    ] {
        assert_eq!(settings(&flags).warnings.len(), 1, "{flags}");
    }
}
