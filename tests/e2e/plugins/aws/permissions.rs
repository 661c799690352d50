use serde_json::{Value, json};

use super::cloud::{ACCOUNT, Cloud, column, marked};
use crate::support::assert_has;

fn associations(cloud: &Cloud) -> Value {
    cloud.call("eks list_pod_identity_associations", json!({"clusterName": "prod"}))["associations"].take()
}

#[test]
fn a_role_a_bucket_and_a_pod_identity_are_adopted_repaired_recovered_and_destroyed_with_new_keys() {
    let mut cloud = Cloud::start();
    let statement = json!({"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "*"});
    let document = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let managed = cloud.call("iam create_policy", json!({"PolicyName": "queue", "PolicyDocument": document}));
    let managed = &managed["Policy"]["Arn"];
    let by_hand = |account: &str| {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/old");
        let association = json!({
            "clusterName": "prod",
            "namespace": "shop",
            "serviceAccount": account,
            "roleArn": role,
            "tags": {"by": "hand"},
        });
        cloud.call("eks create_pod_identity_association", association)["association"].take()
    };
    let (theirs, neighbour) = (by_hand("api"), by_hand("other"));

    cloud.add("files", "bucket", json!({"name": "shop-files", "versioning": true, "tags": {"team": "web"}}), json!({}));
    let role = json!({
        "name": "api",
        "trust": {"services": ["pods.eks.amazonaws.com"]},
        "managedPolicies": [managed],
        "policies": {"send": [statement]},
        "tags": {"team": "web"},
    });
    cloud.add("role", "role", role, json!({"writes": "files.bucket"}));
    for name in ["api", "jobs"] {
        let args = json!({"cluster": "prod", "namespace": "shop", "serviceAccount": name});
        cloud.add(name, "podIdentity", args, json!({"role": "role.role"}));
    }

    let refused = cloud.operate("update").exits(1);
    assert_eq!(
        refused.outcomes(),
        ["api failed", "files changed", "jobs changed", "main changed", "role changed"],
        "{}",
        refused.stdout
    );
    assert_has(&refused.stdout, &["already exists and is not ours", "--adopt"]);
    let which = json!({"clusterName": "prod", "associationId": theirs["associationId"]});
    let api = |cloud: &Cloud| cloud.call("eks describe_pod_identity_association", which.clone())["association"].take();
    assert_eq!(api(&cloud), theirs);
    cloud.operate("update --adopt").ok();
    assert_eq!(api(&cloud)["roleArn"], format!("arn:aws:iam::{ACCOUNT}:role/api"));
    assert_eq!(marked(&api(&cloud)["tags"]), json!({}));

    let (named, bucket) = (json!({"RoleName": "api"}), json!({"Bucket": "shop-files"}));
    let trust = cloud.call("iam get_role", named.clone())["Role"]["AssumeRolePolicyDocument"].to_string();
    assert_has(&trust, &["pods.eks.amazonaws.com", "sts:TagSession"]);
    let access = cloud.call("iam get_role_policy", json!({"RoleName": "api", "PolicyName": "wirebay-buckets"}));
    assert_has(&access.to_string(), &["s3:PutObject", "arn:aws:s3:::shop-files/*"]);
    let facts = |cloud: &Cloud| {
        let attached = cloud.call("iam list_attached_role_policies", named.clone());
        let block = cloud.call("s3 get_public_access_block", bucket.clone());
        json!({
            "roleTags": marked(&cloud.call("iam list_role_tags", named.clone())["Tags"]),
            "bucketTags": marked(&cloud.call("s3 get_bucket_tagging", bucket.clone())["TagSet"]),
            "attached": column(&attached["AttachedPolicies"], "PolicyName"),
            "inline": cloud.call("iam list_role_policies", named.clone())["PolicyNames"].as_array().unwrap().len(),
            "versioning": cloud.call("s3 get_bucket_versioning", bucket.clone())["Status"],
            "closed": block["PublicAccessBlockConfiguration"]["BlockPublicPolicy"],
            "accounts": column(&associations(cloud), "serviceAccount"),
        })
    };
    let mut wanted = json!({
        "roleTags": {"team": "web"},
        "bucketTags": {"team": "web"},
        "attached": ["queue"],
        "inline": 2,
        "versioning": "Enabled",
        "closed": true,
        "accounts": ["api", "jobs", "other"],
    });
    assert_eq!(facts(&cloud), wanted);
    cloud.writes();
    assert!(cloud.operate("update --refresh").ok().outcomes().iter().all(|it| it.ends_with(" unchanged")));
    assert_eq!(cloud.writes(), [""; 0]);

    cloud.call("iam tag_role", json!({"RoleName": "api", "Tags": [{"Key": "stray", "Value": "x"}]}));
    cloud.call("iam detach_role_policy", json!({"RoleName": "api", "PolicyArn": managed}));
    cloud.call("s3 delete_bucket_tagging", bucket.clone());
    cloud.call("s3 delete_public_access_block", bucket.clone());
    let jobs = cloud.outputs("jobs")["association"]["id"].take();
    cloud.call("eks delete_pod_identity_association", json!({"clusterName": "prod", "associationId": jobs}));
    let drifted = cloud.operate("refresh").ok().outcomes();
    assert_eq!(drifted, ["api unchanged", "files changed", "jobs changed", "main unchanged", "role changed"]);
    assert_eq!(cloud.writes(), [""; 0]);
    cloud.edit("role", json!({"policies": {}, "tags": {"team": "shop"}}));
    cloud.operate("update").ok();
    (wanted["inline"], wanted["roleTags"]["team"]) = (1.into(), "shop".into());
    assert_eq!(facts(&cloud), wanted);

    cloud.lose_state();
    cloud.writes();
    cloud.operate("update --recover").ok();
    // AWS does not keep `skip_destroy`, so the provider sets the block on public access once more.
    assert_eq!(cloud.writes(), ["PUT s3"]);
    assert_eq!(cloud.outputs("api")["association"]["id"], theirs["associationId"]);

    // Keys that are refused say nothing of what exists.
    cloud.ask(json!(["key", "AKIAFIRST", null]));
    assert_has(
        &cloud.operate("refresh").exits(1).stdout,
        &["security token is invalid", "cannot tell whether it exists"],
    );
    cloud.give_keys("main", "AKIASECOND", ACCOUNT);
    cloud.operate("update").ok();
    assert_eq!(cloud.writes(), [""; 0]);
    // A destroy needs no update first.
    cloud.ask(json!(["key", "AKIASECOND", null]));
    cloud.give_keys("main", "AKIATHIRD", ACCOUNT);
    cloud.operate("destroy --all").ok();
    assert_eq!(associations(&cloud).as_array().unwrap().len(), 1);
    assert_eq!(associations(&cloud)[0]["associationId"], neighbour["associationId"]);
    assert_eq!(cloud.call("iam list_roles", json!({}))["Roles"], json!([]));
    assert_eq!(cloud.call("s3 list_buckets", json!({}))["Buckets"], json!([]));
    cloud.requests();
}

#[test]
fn a_create_that_meets_its_object_looks_again() {
    let mut cloud = Cloud::start();
    let role = format!("arn:aws:iam::{ACCOUNT}:role/old");
    let theirs = json!({"clusterName": "prod", "namespace": "shop", "serviceAccount": "late", "roleArn": role});
    let theirs = cloud.call("eks create_pod_identity_association", theirs)["association"].take();
    assert_eq!(associations(&cloud), json!([]));
    cloud.add("role", "role", json!({"name": "api", "trust": {"services": ["pods.eks.amazonaws.com"]}}), json!({}));
    let args = json!({"cluster": "prod", "namespace": "shop", "serviceAccount": "late"});
    cloud.add("late", "podIdentity", args, json!({"role": "role.role"}));
    assert_has(&cloud.operate("update").exits(1).stdout, &["already exists and is not ours", "--adopt"]);
    let which = json!({"clusterName": "prod", "associationId": theirs["associationId"]});
    assert_eq!(cloud.call("eks describe_pod_identity_association", which)["association"], theirs);
}
