//! Labels, annotations, finalizers and namespaces. Karmada's keep their upstream spelling.

/// The namespace of the control plane that holds a member's Works.
pub fn execution_namespace(cluster: &str) -> String {
    format!("karmada-es-{cluster}")
}

/// Keeps a Work until its objects have left the member. The control plane adds it.
pub const EXECUTION_FINALIZER: &str = "karmada.io/execution-controller";

/// All that an agent takes off a Work, and that somebody else must once it is gone.
pub const WORK_FINALIZERS: &[&str] = &[
    EXECUTION_FINALIZER,
    "karmada.io/endpointslice-controller",
    "karmada.io/mcs-endpointslice-dispatch-controller",
];

/// Label keys.
pub mod label {
    /// `true` on every delivered object.
    pub const MANAGED: &str = "karmada.io/managed";
    /// Which of Bothy's commands, or `manager`, made an object.
    pub const MADE_BY: &str = "bothy.dev/made-by";
    /// The member that an object serves.
    pub const MEMBER: &str = "bothy.dev/member";
    /// `true` on an object whose `spec.replicas` the member decides.
    pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";

    /// What ties an object to the control plane, and goes when the object is preserved.
    pub const TIES: &[&str] = &[
        MANAGED,
        "work.karmada.io/permanent-id",
        "resourcebinding.karmada.io/permanent-id",
        "clusterresourcebinding.karmada.io/permanent-id",
        "propagationpolicy.karmada.io/permanent-id",
        "clusterpropagationpolicy.karmada.io/permanent-id",
    ];
}

/// Annotation keys.
pub mod annotation {
    /// `overwrite` lets a Work adopt an object that the member already has.
    pub const CONFLICT_RESOLUTION: &str = "work.karmada.io/conflict-resolution";
    /// The name of the Work that delivered an object.
    pub const WORK_NAME: &str = "work.karmada.io/name";
    /// The namespace of that Work.
    pub const WORK_NAMESPACE: &str = "work.karmada.io/namespace";
    /// Digests of the paths of the fields that an object had when it was adopted.
    pub const ADOPTED_FIELDS: &str = "bothy.dev/adopted-fields";
    /// The UID of the resource template that a manifest was made from.
    pub const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
    /// How an object is updated: `server-side-apply`, `replace` or `create-only`.
    pub const UPDATE_STRATEGY: &str = "bothy.dev/update-strategy";
    /// `true` lets an object be deleted and created anew when an immutable field changes.
    pub const RECREATE: &str = "bothy.dev/recreate-on-immutable-change";
    /// What becomes of a deleted object's dependents: `Background`, `Foreground` or `Orphan`.
    pub const DELETION_PROPAGATION: &str = "bothy.dev/deletion-propagation";
    /// The seconds that a deleted object is given to stop.
    pub const DELETION_GRACE_PERIOD: &str = "bothy.dev/deletion-grace-period-seconds";
    /// On a Cluster's Lease: the replica of the agent that last renewed it.
    pub const REPORTER: &str = "bothy.dev/reporter";
    /// An operator's answer to a hold on deletions.
    pub const HELD_WORKS: &str = "bothy.dev/held-works";

    /// What ties an object to the control plane, and goes when the object is preserved.
    pub const TIES: &[&str] = &[
        WORK_NAME,
        WORK_NAMESPACE,
        ADOPTED_FIELDS,
        TEMPLATE_UID,
        "resourcetemplate.karmada.io/generation",
        "resourcetemplate.karmada.io/managed-labels",
        "resourcetemplate.karmada.io/managed-annotations",
        "resourcebinding.karmada.io/name",
        "resourcebinding.karmada.io/namespace",
        "clusterresourcebinding.karmada.io/name",
        "propagationpolicy.karmada.io/name",
        "propagationpolicy.karmada.io/namespace",
        "clusterpropagationpolicy.karmada.io/name",
    ];
}
