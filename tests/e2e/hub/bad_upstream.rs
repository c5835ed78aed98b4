//! What a gateway spoils on the way down is never served or stored as the truth.

use bothy_tests::{Cluster, JSON, eventually};
use bytes::Bytes;
use tokio::task::LocalSet;

use super::support::*;

fn framed(body: &[u8]) -> Bytes {
    [&(body.len() as u32).to_be_bytes(), body].concat().into()
}

#[tokio::test]
async fn a_malformed_or_oversized_frame_costs_no_client_an_event() {
    let nameless = protobuf::message(&[(1, b"ADDED"), (2, &protobuf::message(&[(1, b"k8s\0")]))]);
    let nested = format!(r#"{{"type":"ADDED","object":{}"#, "[".repeat(500_000));
    let faults = [
        (JSON, Fault::Frame("<html>Bad Gateway</html>\n".into())),
        (JSON, Fault::Frame("{\"type\":\"ADDED\",\"object\":{\"metadata\":{}}}\n".into())),
        (JSON, Fault::Frame("{\"type\":\"ADDED\",\"object\":7}\n".into())),
        (JSON, Fault::Flood(nested.into())),
        (JSON, Fault::Flood(r#"{"type":"ADDED","object":{"data":""#.into())),
        (PREFER_PROTOBUF, Fault::Frame(framed(&[0xff; 40]))),
        (PREFER_PROTOBUF, Fault::Frame(framed(&nameless))),
        (PREFER_PROTOBUF, Fault::Flood(Bytes::from_static(&[0xff; 4]))),
    ];
    let test = async {
        let cluster = Cluster::shared().await;
        let gateway = Tamperer::to(cluster).await;
        let agent = gateway.agent().await;
        let maps = Collection::config_maps(cluster, &cluster.namespace().await);
        let mut bystander = Events::after_list(&agent.api(), &maps.path, JSON).await;
        for (n, (accept, fault)) in faults.into_iter().enumerate() {
            let name = format!("victim{n}");
            let path = maps.query(&format!("labelSelector=group%3D{name}"));
            let mut victim = Events::after_list(&agent.api(), &path, accept).await;
            gateway.spoil(&name, fault);
            maps.put_in(&name, &name, "1").await;
            bystander.expect(&[&format!("ADDED {name}")]).await;
            let wanted = read(&cluster.admin(), &maps.item(&name), accept).await;
            assert_eq!(victim.next().await.object, wanted, "fault {n}");
            assert_eq!(gateway.behave(), 1);
        }
        assert!(!agent.log().contains("panicked"));
    };
    LocalSet::new().run_until(test).await;
}

#[tokio::test]
async fn a_list_that_is_cut_short_or_garbled_never_becomes_a_view() {
    let faults = [
        Fault::List(|body| body[..body.len() / 2].into()),
        Fault::List(|_| Vec::new()),
        Fault::List(|_| b"<html>Sign in to use this network</html>".into()),
        Fault::List(|_| b"{}".into()),
    ];
    let test = async {
        let cluster = Cluster::shared().await;
        let gateway = Tamperer::to(cluster).await;
        let agent = gateway.agent().await;
        let (hub, maps) =
            (agent.api(), Collection::config_maps(cluster, &cluster.namespace().await));
        maps.fill("item", 10, 100).await;
        for accept in ENCODINGS {
            let wanted = list(&cluster.admin(), &maps.path, accept).await;
            for fault in faults.clone() {
                let mark = bothy_tests::unique("mark");
                let path = maps.query(&format!("labelSelector=!{mark}"));
                gateway.spoil(&mark, fault);
                // Relayed, the answer is the client's to judge, but it must not be kept.
                hub.request("GET", &path).header("accept", accept).try_send().await.ok();
                assert!(gateway.has_struck());
                let cached = with(&path, "resourceVersion=0");
                let watch = Events::try_open(&hub, &cached, accept).await.unwrap();
                gateway.behave();
                if let Ok(mut watch) = watch {
                    assert_eq!(watch.take(10).await.len(), 10);
                }
                let served =
                    eventually("a list", async || try_list(&hub, &cached, accept).await).await;
                assert_eq!(served, wanted);
            }
        }
        assert!(!agent.log().contains("panicked"));
    };
    LocalSet::new().run_until(test).await;
}
