//! `token`, under the Roles for operators.

use bothy_tests::{MEMBER_TOKENS, NODE_TOKENS, User, eventually};
use serde_json::json;

use super::{Fleet, INVITE};
use crate::centre::support::{RBAC, Shell, writes};

impl Fleet {
    /// Somebody with one of the Roles for tokens.
    async fn operator(&self, role: &str) -> Shell {
        let binding = json!({
            "metadata": {"name": role},
            "roleRef": {"kind": "Role", "name": format!("bothy:token-{role}")},
            "subjects": [{"kind": "User", "name": role}],
        });
        self.centre
            .admin()
            .create(&format!("{RBAC}/namespaces/kube-system/rolebindings"), binding)
            .await;
        let user = User::new(role, &[]);
        let (api, record) =
            (self.centre.api(&user), "/api/v1/namespaces/kube-system/configmaps/bothy-init");
        eventually("the Role to count", async || api.status(record).await == 200).await;
        Shell::with(&self.centre.kubeconfig(&user))
    }

    pub(super) async fn tokens(&self) {
        let centre = &self.centre;
        centre.deploy("rbac/operator/tokens.yaml").await;
        let (creator, keeper) = (self.operator("creator").await, self.operator("keeper").await);
        let made = creator
            .json("bothy token create --print-join-command --ttl 3h --description 'für \u{1b}[2J'")
            .await;
        let token = made["token"].as_str().unwrap();
        let (id, secret) = token.split_once('.').unwrap();
        let (address, pin) = (centre.address(), centre.ca_pin());
        let line = format!(
            "bothy join {address} --token {token} --discovery-token-ca-cert-hash {pin} --certificate-lifetime 720h"
        );
        assert_eq!(made["joinCommand"], line);
        let review = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let ask = async || {
            centre.bearer(token).request("POST", review).json(&json!({})).send().await.success()
        };
        let groups =
            eventually("the token to be taken", ask).await.json()["status"]["userInfo"]["groups"]
                .to_string();
        assert!(groups.contains(NODE_TOKENS) && !groups.contains(MEMBER_TOKENS), "{groups}");
        creator.fails("bothy token list", "forbidden").await;
        creator
            .fails("bothy token create --cluster-name a", "cannot give the member a its rights")
            .await;

        let chosen = "abcdef.0123456789abcdef";
        let create = format!(
            "bothy token create {chosen} --ttl 0 --usages signing --groups system:bootstrappers:a"
        );
        assert_eq!(keeper.ok(&create).await, format!("{chosen}\n"));
        keeper.fails(&create, "there is a token abcdef already").await;
        for format in ["table", "wide", "json", "yaml"] {
            let shown = keeper.ok(&format!("bothy token list -o {format}")).await;
            assert!(
                shown.contains(id) && !shown.contains(secret) && !shown.contains('\u{1b}'),
                "{shown}"
            );
        }
        let all = keeper.json("bothy token list --show-secrets").await;
        let expected = json!({
            "id": "abcdef", "token": chosen, "description": "", "expires": null,
            "usages": ["signing"], "groups": ["system:bootstrappers:a"],
        });
        assert!(all["items"].as_array().unwrap().contains(&expected), "{all}");

        let before = writes(centre).await;
        let line = self
            .admin
            .ok(&format!("{INVITE} --cluster-name a --api-server-endpoint '[::1]:6443' --dry-run"))
            .await;
        assert!(
            line.starts_with("bothy register '[::1]:6443' --token '") && line.contains(".****"),
            "{line}"
        );
        keeper.ok(&format!("bothy token delete {id} --dry-run")).await;
        assert_eq!(writes(centre).await, before);
        keeper
            .fails(&format!("bothy token delete zzzzzz {id} {chosen}"), "there is no token zzzzzz")
            .await;
        assert_eq!(keeper.json("bothy token list").await["items"], json!([]));
    }
}
