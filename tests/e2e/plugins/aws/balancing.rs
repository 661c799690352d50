use serde_json::{Value, json};

use super::cloud::{Cloud, column, marked, pairs, wait_long};
use crate::support::assert_has;

fn own_vpcs(cloud: &Cloud) -> Value {
    cloud.call("ec2 describe_vpcs", json!({"Filters": [{"Name": "is-default", "Values": ["false"]}]}))["Vpcs"].take()
}

fn listener(cloud: &Cloud, balancer: &Value, port: u16) -> Value {
    let all = cloud.call("elbv2 describe_listeners", json!({"LoadBalancerArn": balancer}));
    let found = all["Listeners"].as_array().unwrap().iter().find(|it| it["Port"] == port);
    found.unwrap_or_else(|| panic!("no port {port} in {all}")).clone()
}

#[test]
fn a_network_and_its_load_balancer_live_through_a_kill_drift_and_a_lost_state() {
    let mut cloud = Cloud::start();
    let certificate =
        cloud.call("acm request_certificate", json!({"DomainName": "shop.test"}))["CertificateArn"].take();
    let open = json!([{"port": 443, "from": ["0.0.0.0/0"]}, {"port": 8080}, {"port": 8080, "from": ["10.9.0.0/16"]}]);
    cloud.add("net", "network", json!({"name": "shop", "ingress": open}), json!({}));
    let in_net = json!({"network": "net.network"});
    let args = json!({"name": "shop", "idleTimeout": 90, "tags": {"team": "web"}});
    cloud.add("lb", "loadBalancer", args, in_net.clone());
    cloud.add("web", "targetGroup", json!({"name": "web", "port": 8080, "healthPath": "/up"}), in_net.clone());
    cloud.add("raw", "targetGroup", json!({"name": "raw", "port": 5432, "protocol": "TCP"}), in_net);
    let args = json!({"port": 443, "protocol": "HTTPS", "certificate": certificate});
    cloud.add("https", "listener", args, json!({"balancer": "lb.balancer", "targets": "web.targets"}));
    cloud.add("http", "listener", json!({"port": 80, "redirectTo": 443}), json!({"balancer": "lb.balancer"}));

    // AWS has made the VPC, and its answer never arrives.
    cloud.ask(json!(["hold", "CreateVpc"]));
    let mut killed = cloud.launch("update");
    wait_long("the VPC to be made", || cloud.ask(json!(["reached"])) == true || killed.has_ended());
    assert!(!killed.has_ended(), "{}", killed.stdout());
    cloud.kill_wirebay();
    drop(killed);
    cloud.ask(json!(["release"]));
    cloud.operate("update").ok();

    let network = cloud.outputs("net")["network"].take();
    let in_vpc = json!({"Filters": [{"Name": "vpc-id", "Values": [network["id"]]}]});
    let subnets = |cloud: &Cloud| column(&cloud.call("ec2 describe_subnets", in_vpc.clone())["Subnets"], "CidrBlock");
    assert_eq!(column(&own_vpcs(&cloud), "VpcId"), [network["id"].as_str().unwrap()]);
    assert_eq!(subnets(&cloud), ["10.0.0.0/20", "10.0.128.0/20", "10.0.144.0/20", "10.0.16.0/20"]);
    let public = json!({"Filters": [{"Name": "tag:Name", "Values": ["shop-public"]}]});
    let table = cloud.call("ec2 describe_route_tables", public.clone())["RouteTables"][0].take();
    let mut public_subnets: Vec<String> = serde_json::from_value(network["publicSubnets"].clone()).unwrap();
    public_subnets.sort();
    assert_eq!(column(&table["Associations"], "SubnetId"), public_subnets);
    assert!(column(&table["Routes"], "GatewayId")[0].starts_with("igw-"), "{table}");
    let group = json!({"GroupIds": [network["securityGroup"]]});
    let rules = |cloud: &Cloud| {
        cloud.call("ec2 describe_security_groups", group.clone())["SecurityGroups"][0]["IpPermissions"].take()
    };
    let allowed = rules(&cloud);
    let inner = allowed.as_array().unwrap().iter().find(|rule| rule["FromPort"] == 8080).unwrap();
    assert_eq!(column(&inner["IpRanges"], "CidrIp"), ["10.0.0.0/16", "10.9.0.0/16"]);

    let arn = cloud.outputs("lb")["balancer"]["arn"].take();
    let facts = |cloud: &Cloud| {
        let attributes = cloud.call("elbv2 describe_load_balancer_attributes", json!({"LoadBalancerArn": arn}));
        let tags = cloud.call("elbv2 describe_tags", json!({"ResourceArns": [arn]}));
        json!([
            pairs(&attributes["Attributes"])["idle_timeout.timeout_seconds"],
            marked(&tags["TagDescriptions"][0]["Tags"])
        ])
    };
    assert_eq!(facts(&cloud), json!(["90", {"team": "web"}]));
    let secure = listener(&cloud, &arn, 443);
    assert_eq!(secure["SslPolicy"], "ELBSecurityPolicy-TLS13-1-2-2021-06");
    assert_eq!(secure["Certificates"][0]["CertificateArn"], certificate);
    assert_has(&secure["DefaultActions"].to_string(), &["targetgroup/web/"]);
    assert_eq!(listener(&cloud, &arn, 80)["DefaultActions"][0]["RedirectConfig"]["Port"], "443");

    cloud.writes();
    cloud.operate("update --refresh --force").ok();
    assert_eq!(cloud.writes(), [""; 0]);

    // Edits and drift at once, since each write to the load balancer takes half a minute.
    cloud.call("elbv2 add_tags", json!({"ResourceArns": [arn], "Tags": [{"Key": "stray", "Value": "x"}]}));
    cloud.call("elbv2 remove_tags", json!({"ResourceArns": [arn], "TagKeys": ["team"]}));
    cloud.call("ec2 delete_route", json!({"RouteTableId": table["RouteTableId"], "DestinationCidrBlock": "0.0.0.0/0"}));
    let ssh = json!({
        "GroupId": network["securityGroup"],
        "IpProtocol": "tcp",
        "FromPort": 22,
        "ToPort": 22,
        "CidrIp": "0.0.0.0/0",
    });
    cloud.call("ec2 authorize_security_group_ingress", ssh);
    cloud.edit("lb", json!({"idleTimeout": 120}));
    cloud.edit("net", json!({"zones": ["c", "a", "b"]}));
    cloud.edit("https", json!({"tlsPolicy": "ELBSecurityPolicy-TLS-1-2-2017-01"}));
    cloud.edit("http", json!({"port": 81}));
    // The listener has to let go of the old group before that can be deleted.
    cloud.edit("web", json!({"name": "web2", "port": 9090}));
    cloud.operate("update --refresh").ok();
    assert_eq!(facts(&cloud), json!(["120", {"team": "web"}]));
    assert_eq!(column(&rules(&cloud), "FromPort"), column(&allowed, "FromPort"));
    assert_eq!(cloud.call("ec2 describe_route_tables", public)["RouteTables"][0]["Routes"], table["Routes"]);
    assert_eq!(subnets(&cloud).len(), 6);
    assert_has(&cloud.outputs("net").to_string(), &[&public_subnets[0], &public_subnets[1]]);
    let changed = listener(&cloud, &arn, 443);
    assert_eq!(changed["ListenerArn"], secure["ListenerArn"]);
    assert_eq!(changed["SslPolicy"], "ELBSecurityPolicy-TLS-1-2-2017-01");
    assert_has(&changed["DefaultActions"].to_string(), &["targetgroup/web2/"]);
    let listeners = cloud.call("elbv2 describe_listeners", json!({"LoadBalancerArn": arn}));
    assert_eq!(column(&listeners["Listeners"], "Port"), ["443", "81"]);
    let groups = |cloud: &Cloud| {
        column(&cloud.call("elbv2 describe_target_groups", json!({}))["TargetGroups"], "TargetGroupName")
    };
    assert_eq!(groups(&cloud), ["raw", "web2"]);

    cloud.lose_state();
    cloud.writes();
    assert_has(&cloud.operate("update").exits(1).stdout, &["bears our mark", "--recover"]);
    cloud.operate("update --recover").ok();
    assert_eq!(cloud.writes(), [""; 0]);
    assert_eq!(cloud.outputs("lb")["balancer"]["arn"], arn);

    cloud.operate("destroy --all").ok();
    assert_eq!(own_vpcs(&cloud), json!([]));
    assert_eq!(groups(&cloud), [""; 0]);
    assert_eq!(cloud.call("elbv2 describe_load_balancers", json!({}))["LoadBalancers"], json!([]));
    assert_eq!(cloud.call("ec2 describe_internet_gateways", json!({}))["InternetGateways"], json!([]));
    cloud.requests();
}
