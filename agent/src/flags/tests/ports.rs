use super::{NODE, assert_refused, settings};

#[test]
fn the_tls_port_is_on_the_dummy_interface_or_else_the_proxy_address() {
    for (flags, expected) in [
        ("--v=0", Some(("169.254.2.1:10268", Some("hub-dummy0")))),
        ("--bind-address=::1", Some(("[fd00::2:1]:10268", Some("hub-dummy0")))),
        ("--dummy-if-ip=169.254.9.9 --dummy-if-name=d", Some(("169.254.9.9:10268", Some("d")))),
        ("--enable-dummy-if=false --proxy-secure-port=443", Some(("127.0.0.1:443", None))),
        ("--enable-dummy-if=false --proxy-secure-port=0 --dummy-if-ip=", None),
    ] {
        let all = settings(&format!("{NODE} {flags}"));
        let pods = all.node.unwrap().pods;
        let found = pods.as_ref().map(|it| (it.listener.address, it.interface.as_deref()));
        assert_eq!(found, expected.map(|(at, name)| (at.parse().unwrap(), name)), "{flags}");
        assert_eq!(all.warnings, [""; 0], "{flags}");
    }
}

#[test]
fn users_are_names_or_numbers_and_replace_the_default() {
    let uids = |flags| settings(&format!("{NODE} {flags}")).node.unwrap().allowed_uids;
    assert_eq!(uids("--allowed-users="), [0, nix::unistd::geteuid().as_raw()]);
    assert_eq!(uids("--allowed-users=root,1000 --allowed-users=010"), [0, 1000, 10]);
    assert_eq!(uids("--allowed-users=7"), [7]);
}

#[test]
fn what_has_no_effect_or_locks_kubelet_out_is_warned_of() {
    for (flags, warning) in [
        ("--proxy-secure-port=0 --enable-dummy-if", "--enable-dummy-if has no effect: the TLS"),
        ("--enable-dummy-if=0 --dummy-if-name=d", "--dummy-if-name has no effect: the dummy"),
        ("--allowed-users=1000", "--allowed-users leaves out root"),
    ] {
        let warnings = settings(&format!("{NODE} {flags}")).warnings;
        assert!(matches!(&warnings[..], [only] if only.starts_with(warning)), "{warnings:?}");
    }
}

#[test]
fn a_bad_value_is_named_with_the_cause() {
    for (flag, cause) in [
        ("--allowed-users=root,no-such-user", "no user \"no-such-user\""),
        ("--allowed-users=-1", "no user"),
        ("--allowed-users=4294967295", "below"),
        ("--proxy-secure-port=65536", "from 0 to 65535"),
        ("--proxy-secure-port=10261 --enable-dummy-if=false", "both use port 10261"),
        ("--proxy-secure-port=10267 --bind-address=0.0.0.0", "both use port 10267"),
        ("--dummy-if-ip=10.0.0.1", "169.254.0.0/16"),
        ("--dummy-if-ip=169.254.31.7", "reserved"),
        ("--dummy-if-ip=169.254.1.1", "reserved"),
        ("--dummy-if-ip=169.254.2.1/32", "an IP address"),
        ("--dummy-if-ip=fe80::1", "link-local"),
        ("--dummy-if-ip=::", "unicast"),
        ("--dummy-if-name=sixteen-letters-", "1 to 15"),
        ("--dummy-if-name=hub%d", "1 to 15"),
        ("--dummy-if-name=", "1 to 15"),
    ] {
        assert_refused(&format!("{NODE} {flag}"), &[flag.split('=').next().unwrap(), cause]);
    }
}
