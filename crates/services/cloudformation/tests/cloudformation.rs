//! Stacks, from their templates to the catalog.

#![allow(clippy::unwrap_used)]

use lakebinder_testkit::{Client, QUERY_ACTIONS, TestServer, Value, json, pluck, wait_for};

const SHOP: &str = r#"
Parameters:
  Stage: {Type: String, Default: test, AllowedValues: [test, live]}
  Password: {Type: String, NoEcho: true, Default: hunter2}
Conditions:
  IsLive: !Equals [!Ref Stage, live]
Mappings:
  Teams: {test: {Name: lab}, live: {Name: sales}}
Resources:
  Table:
    Type: AWS::Glue::Table
    Properties:
      DatabaseName: !Ref Database
      TableInput: {Name: orders, Description: !If [IsLive, !Ref AWS::NoValue, Sample]}
  Database:
    Type: AWS::Glue::Database
    Properties:
      DatabaseInput:
        Name: shop
        Description: !Join [" ", [!FindInMap [Teams, !Ref Stage, Name], !Sub "in ${AWS::StackName}"]]
  Archive:
    Type: AWS::Glue::Database
    Condition: IsLive
    DeletionPolicy: Retain
    Properties: {DatabaseInput: {Name: !Select [1, !Split [",", "a,archive"]], Description: old}}
Outputs:
  Name: {Value: !Sub "${Database}.${Table}"}
"#;

fn database(name: &str, description: &str) -> Value {
    let input = json!({"Name": name, "Description": description});
    json!({"Type": "AWS::Glue::Database", "Properties": {"DatabaseInput": input}})
}

/// A database that comes after the resource `A`, and whose name may be taken.
fn after_a(name: &str) -> Value {
    let mut resource = database(name, "late");
    resource["DependsOn"] = "A".into();
    resource
}

fn stack(resources: Value) -> Value {
    json!({"StackName": "s", "TemplateBody": json!({"Resources": resources}).to_string()})
}

#[track_caller]
fn wait_until(client: &Client, id: &Value, status: &str) -> Value {
    let named = json!({"StackName": id});
    let stack = wait_for("the stack", || {
        let stack = client.call("cloudformation:DescribeStacks", &named)["Stacks"][0].take();
        (!stack["StackStatus"].as_str().unwrap().ends_with("IN_PROGRESS")).then_some(stack)
    });
    assert_eq!(stack["StackStatus"], status, "{}", events(client, id));
    stack
}

#[track_caller]
fn deploy(client: &Client, verb: &str, input: &Value, status: &str) -> Value {
    let started = client.call(&format!("cloudformation:{verb}Stack"), input);
    wait_until(client, &started["StackId"], status)
}

fn delete(client: &Client, stack: &Value) {
    client.call("cloudformation:DeleteStack", &json!({"StackName": "s"}));
    wait_until(client, &stack["StackId"], "DELETE_COMPLETE");
}

fn events(client: &Client, id: &Value) -> String {
    client.call("cloudformation:DescribeStackEvents", &json!({"StackName": id})).to_string()
}

fn databases(client: &Client) -> Vec<String> {
    let all = client.call("glue:GetDatabases", &json!({}))["DatabaseList"].take();
    let pairs = pluck(&all, "/Name").into_iter().zip(pluck(&all, "/Description"));
    pairs.map(|(name, description)| format!("{name}: {description}")).collect()
}

#[test]
fn a_stack_is_created_updated_and_deleted_as_its_template_evaluates() {
    let mut server = TestServer::start();
    let root = server.root();
    let orders = json!({"DatabaseName": "shop", "Name": "orders"});
    let description = || root.call("glue:GetTable", &orders)["Table"]["Description"].take();
    let mut input = json!({"StackName": "s", "TemplateBody": SHOP});
    let stack = deploy(&root, "Create", &input, "CREATE_COMPLETE");
    assert_eq!(pluck(&stack["Outputs"], "/OutputValue"), ["shop.orders"]);
    assert!(!stack.to_string().contains("hunter2"));
    assert_eq!(databases(&root), ["shop: lab in s"]);
    assert_eq!(description(), "Sample");

    server.restart();
    let unchanged = root.try_call("cloudformation:UpdateStack", &input).unwrap_err();
    unchanged.assert_is("ValidationError", "No updates are to be performed");
    input["Parameters"] = json!([{"ParameterKey": "Stage", "ParameterValue": "other"}]);
    let not_allowed = root.try_call("cloudformation:UpdateStack", &input).unwrap_err();
    not_allowed.assert_is("ValidationError", "Stage");
    input["Parameters"][0]["ParameterValue"] = "live".into();
    deploy(&root, "Update", &input, "UPDATE_COMPLETE");
    assert_eq!(databases(&root), ["archive: old", "shop: sales in s"]);
    assert_eq!(description(), Value::Null);

    delete(&root, &stack);
    assert_eq!(databases(&root), ["archive: old"]);
}

#[test]
fn a_failure_rolls_back_only_what_the_stack_did() {
    let server = TestServer::start();
    let root = server.root();
    root.run("CREATE DATABASE taken COMMENT 'by hand'");
    let failing = stack(json!({"A": database("a", "second"), "B": after_a("taken")}));
    let failed = deploy(&root, "Create", &failing, "ROLLBACK_COMPLETE");
    assert!(events(&root, &failed["StackId"]).contains("already exists"));
    delete(&root, &failed);
    assert_eq!(databases(&root), ["taken: by hand"]);

    deploy(&root, "Create", &stack(json!({"A": database("a", "first")})), "CREATE_COMPLETE");
    deploy(&root, "Update", &failing, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(databases(&root), ["a: first", "taken: by hand"]);
}

#[test]
fn a_change_set_changes_nothing_until_it_is_executed() {
    let server = TestServer::start();
    let root = server.root();
    let first = stack(json!({"A": database("a", "1"), "B": database("b", "1")}));
    let id = deploy(&root, "Create", &first, "CREATE_COMPLETE")["StackId"].take();
    let mut second = stack(json!({"A": database("renamed", "2"), "C": database("c", "2")}));
    second["ChangeSetName"] = "next".into();
    root.call("cloudformation:CreateChangeSet", &second);
    let named = json!({"StackName": "s", "ChangeSetName": "next"});
    let changes = root.call("cloudformation:DescribeChangeSet", &named)["Changes"].take();
    let mut actions = pluck(&changes, "/ResourceChange/Action");
    actions.sort();
    assert_eq!(actions, ["Add", "Modify", "Remove"]);
    assert_eq!(databases(&root), ["a: 1", "b: 1"]);
    root.call("cloudformation:ExecuteChangeSet", &named);
    wait_until(&root, &id, "UPDATE_COMPLETE");
    assert_eq!(databases(&root), ["c: 2", "renamed: 2"]);
}

#[test]
fn a_stack_has_only_its_callers_permissions() {
    let server = TestServer::start();
    let role = server.root().create_role("limited", &["cloudformation:*", "glue:*Database"]);
    let input = json!({"StackName": "s", "TemplateBody": SHOP});
    let failed = deploy(&role, "Create", &input, "ROLLBACK_COMPLETE");
    assert!(events(&role, &failed["StackId"]).contains("glue:CreateTable"));
    assert_eq!(databases(&server.root()), [""; 0]);
}

#[test]
fn a_stacks_grant_holds_as_long_as_the_stack() {
    let server = TestServer::start();
    server.govern();
    let root = server.create_database("db");
    root.run("CREATE TABLE t AS SELECT 1 AS id");
    let reader = root.create_role("reader", QUERY_ACTIONS);
    let grant = json!({"Type": "AWS::LakeFormation::PrincipalPermissions", "Properties": {
        "Principal": {"DataLakePrincipalIdentifier": reader.arn},
        "Resource": {"Table": {"DatabaseName": "db", "Name": "t"}},
        "Permissions": ["SELECT"],
    }});
    let made = deploy(&root, "Create", &stack(json!({"A": grant})), "CREATE_COMPLETE");
    assert_eq!(reader.run("SELECT * FROM t"), ["1"]);
    delete(&root, &made);
    assert_eq!(reader.try_run("SELECT * FROM t").unwrap_err().code, "PERMISSION_DENIED");
}

#[test]
fn a_wrong_template_is_refused_before_anything_changes() {
    let server = TestServer::start();
    let named = |name: Value| json!({"Type": "AWS::Glue::Database", "Properties": {"DatabaseInput": {"Name": name}}});
    for (resource, cause) in [
        (json!({"Type": "AWS::S3::Bucket"}), "AWS::S3::Bucket"),
        (named(json!({"Ref": "B"})), "Circular"),
        (named(json!({"Ref": "Missing"})), "Missing"),
        (named(json!({"Fn::ImportValue": "x"})), "ImportValue"),
        (
            json!({"Type": "AWS::Glue::Registry", "Properties": {"Name": "r", "Colour": "red"}}),
            "Colour",
        ),
    ] {
        let input = stack(json!({"A": resource, "B": after_a("b")}));
        let error = server.root().try_call("cloudformation:CreateStack", &input).unwrap_err();
        error.assert_is("ValidationError", cause);
    }
    assert_eq!(databases(&server.root()), [""; 0]);
}
