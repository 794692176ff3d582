//! A function is named as a table is.

use lakebinder_model::{DatabaseRef, Error, Function, FunctionDefinition, Name, Result, TableRef};

use super::{from_all_pages, hidden_as_missing, name_pattern, or_none};
use crate::Call;
use crate::shapes::encode_function;
use crate::thrift::Record;

impl Call<'_> {
    pub fn create_function(&self, at: &TableRef, definition: &FunctionDefinition) -> Result<()> {
        self.catalog.functions().create_function(
            &self.caller.doing(&["glue:CreateUserDefinedFunction"]),
            &at.database,
            &at.name,
            definition,
        )
    }

    fn find_function(&self, at: &TableRef) -> Result<Function> {
        let found = self.catalog.functions().get_function(
            &self.caller.doing(&["glue:GetUserDefinedFunction"]),
            &at.database,
            &at.name,
        );
        // Spark matches this exact message.
        found.map_err(hidden_as_missing).map_err(|error| match error.kind() {
            lakebinder_model::ErrorKind::NotFound => Error::not_found(format!(
                "Function {}.{} does not exist",
                at.database.name, at.name
            )),
            _ => error,
        })
    }

    pub fn function(&self, at: &TableRef) -> Result<Record> {
        Ok(encode_function(&at.database.name, &self.find_function(at)?))
    }

    fn listed_functions<T>(
        &self,
        database: Option<&Name>,
        pattern: &str,
        show: impl Fn(Function) -> T,
    ) -> Result<Vec<T>> {
        let (caller, pattern) =
            (self.caller.doing(&["glue:GetUserDefinedFunctions"]), name_pattern(pattern)?);
        or_none(from_all_pages(
            |page| {
                self.catalog
                    .functions()
                    .list_functions(&caller, None, database, &pattern, None, page)
            },
            |it| Some(show(it)),
        ))
    }

    pub fn function_names(&self, at: &DatabaseRef, pattern: &str) -> Result<Vec<String>> {
        self.listed_functions(Some(&at.name), pattern, |it| it.name.into())
    }

    pub fn all_functions(&self) -> Result<Vec<Record>> {
        self.listed_functions(None, "*", |it| encode_function(&it.database, &it))
    }

    pub fn alter_function(
        &self,
        at: &TableRef,
        to: &TableRef,
        sent: FunctionDefinition,
    ) -> Result<()> {
        if at.database.name != to.database.name {
            return Err(Error::unsupported("Moving a function to another database"));
        }
        let FunctionDefinition { function_type, artifact_location, governance_mode, .. } =
            self.find_function(at)?.definition;
        let definition =
            FunctionDefinition { function_type, artifact_location, governance_mode, ..sent };
        self.catalog.functions().update_function(
            &self.caller.doing(&["glue:UpdateUserDefinedFunction"]),
            &at.database,
            &at.name,
            &to.name,
            &definition,
        )
    }

    pub fn drop_function(&self, at: &TableRef) -> Result<()> {
        self.catalog.functions().delete_function(
            &self.caller.doing(&["glue:DeleteUserDefinedFunction"]),
            &at.database,
            &at.name,
        )
    }
}
