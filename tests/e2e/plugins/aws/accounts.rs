use std::collections::BTreeSet;

use serde_json::json;

use super::cloud::{ACCOUNT, Cloud, REGION, column};
use crate::support::assert_has;

const SECOND: &str = "222222222222";
const THIRD: &str = "333333333333";

#[test]
fn accounts_in_one_operation_never_see_each_others_settings() {
    let mut cloud = Cloud::start();
    let [first_port, second_port] = cloud.ports;
    let endpoint = format!("http://127.0.0.1:{second_port}");
    // One has keys, one a profile, and one assumes a role.
    let args = json!({"region": "us-east-2", "endpoint": endpoint, "profile": "second", "accountId": SECOND});
    cloud.set("second", json!({"type": "aws.account", "args": args}));
    cloud.ask(json!(["key", "AKIASECOND", SECOND]));
    let profile = "[second]\naws_access_key_id = AKIASECOND\naws_secret_access_key = secret-of-AKIASECOND\n";
    cloud.workspace.write("credentials", profile);
    let path = cloud.workspace.path("credentials");
    cloud.set_env("AWS_SHARED_CREDENTIALS_FILE", path.to_str().unwrap());
    let args =
        json!({"region": "ap-south-1", "endpoint": endpoint, "role": format!("arn:aws:iam::{THIRD}:role/deploy")});
    cloud.set("third", json!({"type": "aws.account", "args": args}));
    cloud.give_keys("third", "AKIATHIRD", ACCOUNT);

    let homes = [("main", ACCOUNT, REGION), ("second", SECOND, "us-east-2"), ("third", THIRD, "ap-south-1")];
    for (name, ..) in homes {
        let (role, account) = (format!("{name}-role"), format!("{name}.account"));
        let args = json!({"name": "same", "description": name, "trust": {"services": ["pods.eks.amazonaws.com"]}});
        cloud.add(&role, "role", args, json!({"account": account}));
        let inputs = json!({"account": account, "role": format!("{role}.role")});
        cloud.add(&format!("{name}-pods"), "podIdentity", json!({"cluster": "prod", "serviceAccount": "api"}), inputs);
    }
    cloud.operate("update").ok();
    let roles = |cloud: &Cloud, account| {
        column(&cloud.call_in(account, REGION, "iam list_roles", json!({}))["Roles"], "Description")
    };
    for (name, account, region) in homes {
        assert_eq!(roles(&cloud, account), [name]);
        let listed =
            cloud.call_in(account, region, "eks list_pod_identity_associations", json!({"clusterName": "prod"}));
        let id = cloud.outputs(&format!("{name}-pods"))["association"]["id"].take();
        assert_eq!(column(&listed["associations"], "associationId"), [id.as_str().unwrap()]);
    }

    let seen = cloud.requests().into_iter().map(|request| {
        let key = request["key"].as_str().unwrap();
        let key = if key.starts_with("ASIA") { "assumed" } else { key };
        format!("{key} {} {} {}", request["port"], request["account"], request["region"]).replace('"', "")
    });
    // IAM has one region.
    let seen: BTreeSet<_> = seen.filter(|line| !line.ends_with("us-east-1")).collect();
    let expected = [
        format!("AKIAFIRST {first_port} {ACCOUNT} {REGION}"),
        format!("AKIASECOND {second_port} {SECOND} us-east-2"),
        format!("AKIATHIRD {second_port} {ACCOUNT} ap-south-1"),
        format!("assumed {second_port} {THIRD} ap-south-1"),
    ];
    assert_eq!(seen, BTreeSet::from(expected));

    // A plugin asks whose its keys are when it starts.
    cloud.kill_wirebay();
    cloud.ask(json!(["key", "AKIASECOND", THIRD]));
    assert_has(&cloud.operate("destroy second-pods").exits(1).stdout, &["not allowed", THIRD]);
    cloud.ask(json!(["key", "AKIASECOND", SECOND]));
    cloud.operate("destroy --all").ok();
    assert!(homes.iter().all(|(_, account, _)| roles(&cloud, account).is_empty()));
    cloud.requests();

    cloud.workspace.run("secret unset p main secretAccessKey").ok();
    assert_has(&cloud.operate("update main-role").exits(1).stdout, &["secretAccessKey"]);
    assert!(cloud.requests().is_empty());
}
