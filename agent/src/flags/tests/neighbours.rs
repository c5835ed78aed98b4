use super::{MEMBER, NODE, settings};

/// The port, the address, whether unasked, and the grace in seconds; and the warnings.
fn read(flags: &str) -> (String, Vec<String>) {
    let all = settings(&format!("{NODE} {flags}"));
    let shown = all.node.unwrap().neighbours.map(|it| {
        format!("{} {:?} {} {}", it.port, it.address, it.unasked, it.kubelet_grace.as_secs())
    });
    (shown.unwrap_or_else(|| "off".into()), all.warnings)
}

#[test]
fn the_port_is_ready_for_a_pool_that_asks_unless_it_is_zero() {
    for (flags, expected) in [
        ("--node-ip=", "10269 None false 40"),
        ("--enable-coordinator=false", "10269 None false 40"),
        ("--enable-coordinator --multiplexer-port=7", "7 None true 40"),
        ("--node-ip=10.0.0.1 --kubelet-health-grace-period=1m", "10269 Some(10.0.0.1) false 60"),
        ("--node-ip=fd00::1,10.0.0.1", "10269 Some(fd00::1) false 40"),
        ("--proxy-secure-port=0 --tls-min-version=1.3", "10269 None false 40"),
        ("--multiplexer-port=0 --enable-coordinator=false --node-ip=", "off"),
    ] {
        assert_eq!(read(flags), (expected.into(), vec![]), "{flags}");
    }
    let strict = settings(&format!("{NODE} --tls-min-version=1.3"));
    assert_eq!(strict.node.unwrap().neighbours.unwrap().versions.len(), 1);
}

#[test]
fn a_value_of_no_use_is_warned_of_and_stops_nothing() {
    for (flags, expected, warning) in [
        ("--node-ip=$(NODE_IP)", "10269 None false 40", "an IP address; the node's InternalIP"),
        ("--kubelet-health-grace-period=0s", "10269 None false 40", "24h; the default is used"),
        ("--kubelet-health-grace-period=-1s", "10269 None false 40", "24h; the default is used"),
        ("--multiplexer-port=-1", "off", "65535; the hub works without"),
        ("--multiplexer-port=0 --enable-coordinator", "off", "--enable-coordinator has no effect"),
        ("--multiplexer-port=0 --node-ip=10.0.0.1", "off", "--node-ip has no effect"),
        ("--multiplexer-port=0 --proxy-secure-port=0 --tls-min-version=1.3", "off", "no TLS port"),
    ] {
        let (found, warnings) = read(flags);
        assert_eq!(found, expected, "{flags}");
        assert!(matches!(&warnings[..], [only] if only.contains(warning)), "{warnings:?}");
    }
}

#[test]
fn they_do_not_switch_the_node_role_on() {
    let flags = "--node-ip=10.0.0.1 --multiplexer-port=1 --kubelet-health-grace-period=1s";
    let all = settings(&format!("{MEMBER} {flags} --enable-coordinator"));
    assert!(all.node.is_none());
    assert_eq!(all.warnings.iter().filter(|it| it.ends_with("the node role is off")).count(), 4);
}
