//! The statements on external schemas, tables and views. The last two become the engine's own statements.

use lakebinder_model::ViewAction;

use crate::ast::*;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::parser::Parser;
use crate::redshift::{Command, Definition, ExternalSchema};

impl Parser<'_> {
    /// After `CREATE [OR REPLACE] EXTERNAL`.
    pub(super) fn create_external(&mut self, replaces: bool) -> Result<Command> {
        let kinds = ["view", "protected view", "schema", "table"];
        let statement = match self.expect_any(&kinds[..if replaces { 2 } else { 4 }])? {
            "schema" => {
                let (if_not_exists, name) = (self.take("if not exists"), self.schema_name()?);
                let external = Some(self.external_schema()?);
                return Ok(Command::Define(Definition::CreateSchema {
                    name,
                    if_not_exists,
                    owner: None,
                    external,
                }));
            }
            "table" if self.sees_external_query() => {
                Statement::CreateTableAs(self.external_table_as()?)
            }
            "table" => Statement::CreateTable(self.create_table()?.into()),
            _ => {
                let (name, if_not_exists) = (self.object_name()?, self.take("if not exists"));
                let query = Some(self.view_text()?);
                let action = ViewAction::Create;
                Statement::DefineView(DefineView {
                    name,
                    action,
                    replaces,
                    if_not_exists,
                    is_forced: false,
                    shows_json: false,
                    query,
                })
            }
        };
        Ok(Command::External(statement.into()))
    }

    pub(super) fn alter_external_view(&mut self) -> Result<Command> {
        let (name, is_forced) = (self.object_name()?, self.take("force"));
        let query = (!self.take("remove definition")).then(|| self.view_text()).transpose()?;
        let action = if query.is_some() { ViewAction::AddOrReplace } else { ViewAction::Drop };
        let view = DefineView::altered(name, action, is_forced, query);
        Ok(Command::External(Statement::DefineView(view).into()))
    }

    fn external_schema(&mut self) -> Result<ExternalSchema> {
        let at = self.at();
        self.expect("from")?;
        if !self.take("data catalog") && !self.sees("database") {
            return unsupported("An external schema that is not FROM DATA CATALOG").at(at);
        }
        self.expect("database")?;
        let mut schema = ExternalSchema { database: self.string()?, ..ExternalSchema::default() };
        let mut roles = Vec::new();
        let clauses = [
            "iam_role",
            "catalog_role",
            "catalog_id",
            "region",
            "create external database if not exists",
        ];
        while let (at, Some(clause)) = (self.at(), self.take_any(&clauses)) {
            match clause {
                "iam_role" if self.sees("default") => {
                    return ErrorCode::User
                        .err("There is no default role. Give a role's ARN, or 'SESSION'")
                        .at(at);
                }
                "iam_role" | "catalog_role" => roles.push(self.string()?),
                "catalog_id" => schema.catalog_id = Some(self.string()?),
                "region" => schema.region = Some(self.string()?),
                _ => schema.creates_database = true,
            }
        }
        roles.dedup();
        match &roles[..] {
            [] if schema.catalog_id.is_some() => {}
            [] => return self.mismatch("'IAM_ROLE'"),
            [role] if role.eq_ignore_ascii_case("session") => {}
            [role] if !role.contains(",arn:") => schema.role = Some(role.clone()),
            _ => {
                return unsupported(
                    "A chain of roles, or a CATALOG_ROLE that differs from IAM_ROLE,",
                )
                .at(at);
            }
        }
        Ok(schema)
    }

    /// A table that is made from a query has no list of columns after its name.
    fn sees_external_query(&mut self) -> bool {
        let start = self.next;
        self.take("if not exists");
        let has_query = self.object_name().is_ok() && !self.sees("(");
        self.next = start;
        has_query
    }

    fn external_table_as(&mut self) -> Result<CreateTableAs> {
        let (if_not_exists, name) = (self.take("if not exists"), self.object_name()?);
        let at = name.at;
        let (text, mut options) = (|it: String| ExprKind::Text(it).at(at), Options::new());
        let mut add = |key: &str, value| options.push((key.to_owned(), value));
        if let Some(keys) =
            self.after("partitioned by", |parser| parser.enclosed_list(Self::identifier))?
        {
            add("partitioned_by", ExprKind::Array(keys.into_iter().map(text).collect()).at(at));
        }
        if let Some(delimiter) =
            self.after("row format delimited fields terminated by", Self::string)?
        {
            add("field_delimiter", text(delimiter));
        }
        self.expect("stored as")?;
        add("format", text(self.word()?));
        self.expect("location")?;
        add("external_location", text(self.string()?));
        for (key, value) in self.after("table properties", Self::properties)?.unwrap_or_default() {
            if key != "compression_type" {
                return unsupported(
                    "A table property other than compression_type, on a table made from a query,",
                )
                .at(at);
            }
            add("write_compression", text(value));
        }
        self.expect("as")?;
        Ok(CreateTableAs {
            name,
            if_not_exists,
            columns: None,
            comment: None,
            options,
            query: self.query()?,
            has_data: true,
        })
    }

    pub(super) fn external_alteration(&mut self) -> Result<Option<AlterTableAction>> {
        if self.take("set table properties") {
            return Ok(Some(AlterTableAction::SetProperties(self.properties()?)));
        }
        let of_hive = [
            "partition (",
            "set",
            "add partition (",
            "add if not exists",
            "drop partition (",
            "drop if exists partition",
        ];
        of_hive.iter().any(|it| self.sees(it)).then(|| self.alteration()).transpose()
    }
}
