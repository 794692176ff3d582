//! Athena's statements for multi-dialect views.

use lakebinder_model::ViewAction;

use super::Parser;
use crate::ast::{DefineView, Query};
use crate::error::Result;

impl Parser<'_> {
    /// After `CREATE [OR REPLACE] PROTECTED`.
    pub(super) fn create_protected(&mut self, replaces: bool) -> Result<DefineView> {
        self.expect("multi dialect view")?;
        let name = self.object_name()?;
        self.expect("security definer")?;
        let shows_json = self.take("show view json");
        Ok(DefineView {
            name,
            action: ViewAction::Create,
            replaces,
            if_not_exists: false,
            is_forced: false,
            shows_json,
            query: Some(self.view_text()?),
        })
    }

    /// After `ALTER VIEW`.
    pub(super) fn alter_view(&mut self) -> Result<DefineView> {
        let (name, is_forced) = (self.object_name()?, self.take("force"));
        let action = match self.expect_any(&["add dialect", "update dialect", "drop dialect"])? {
            "add dialect" => ViewAction::Add,
            "update dialect" => ViewAction::Replace,
            _ => ViewAction::Drop,
        };
        let query = (action != ViewAction::Drop).then(|| self.view_text()).transpose()?;
        Ok(DefineView::altered(name, action, is_forced, query))
    }

    pub(super) fn view_text(&mut self) -> Result<(Query, String)> {
        self.expect("as")?;
        let (start, query) = (self.next, self.query()?);
        Ok((query, self.written_since(start)))
    }
}
