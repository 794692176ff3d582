//! Creates users and roles, and grants them permissions.

use serde_json::{Value, json};

use crate::{ACCOUNT, Client, Credentials};

/// The IAM actions for running SQL on a governed lake. They give no access to a file by themselves.
pub const QUERY_ACTIONS: &[&str] = &["athena:*", "glue:*", "lakeformation:GetDataAccess"];

impl Client {
    /// Creates a user whom IAM allows `actions` on every resource, and returns the user's client.
    pub fn create_user(&self, name: &str, actions: &[&str]) -> Client {
        let user = self.call("iam:CreateUser", &json!({"UserName": name}));
        self.allow("User", name, actions);
        let key = self.call("iam:CreateAccessKey", &json!({"UserName": name}));
        self.with_key(&user["User"]["Arn"], &key["AccessKey"])
    }

    /// Creates a role that IAM allows `actions` on every resource, and returns a session of it.
    /// The role also trusts Glue and Lake Formation, so it can run a crawler or define a view.
    pub fn create_role(&self, name: &str, actions: &[&str]) -> Client {
        let services = ["glue.amazonaws.com", "lakeformation.amazonaws.com"];
        let trusted = json!({"AWS": ACCOUNT, "Service": services});
        let trust =
            policy(json!({"Effect": "Allow", "Principal": trusted, "Action": "sts:AssumeRole"}));
        let role = self
            .call("iam:CreateRole", &json!({"RoleName": name, "AssumeRolePolicyDocument": trust}));
        self.allow("Role", name, actions);
        let arn = &role["Role"]["Arn"];
        let session =
            self.call("sts:AssumeRole", &json!({"RoleArn": arn, "RoleSessionName": "test"}));
        self.with_key(arn, &session["Credentials"])
    }

    /// Grants Lake Formation permissions on a resource, which has the shape of the API's `Resource`.
    #[track_caller]
    pub fn grant(&self, to: &Client, permissions: &[&str], resource: &Value) {
        self.call("lakeformation:GrantPermissions", &grant(to, permissions, resource));
    }

    /// Revokes what [`Client::grant`] has granted.
    #[track_caller]
    pub fn revoke(&self, from: &Client, permissions: &[&str], resource: &Value) {
        self.call("lakeformation:RevokePermissions", &grant(from, permissions, resource));
    }

    fn allow(&self, kind: &str, name: &str, actions: &[&str]) {
        if !actions.is_empty() {
            let document = policy(json!({"Effect": "Allow", "Action": actions, "Resource": "*"}));
            let input = json!({format!("{kind}Name"): name, "PolicyName": "own", "PolicyDocument": document});
            self.call(&format!("iam:Put{kind}Policy"), &input);
        }
    }

    fn with_key(&self, arn: &Value, key: &Value) -> Client {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let credentials = Credentials {
            id: text(&key["AccessKeyId"]).expect("a key's id"),
            secret: text(&key["SecretAccessKey"]).expect("a key's secret"),
            token: text(&key["SessionToken"]),
        };
        Client { arn: text(arn).expect("an ARN"), credentials, ..self.clone() }
    }
}

fn policy(statement: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

fn grant(grantee: &Client, permissions: &[&str], resource: &Value) -> Value {
    let principal = json!({"DataLakePrincipalIdentifier": grantee.arn});
    json!({"Principal": principal, "Permissions": permissions, "Resource": resource})
}
