use lakebinder_model::{
    Action, Caller, Classifier, ClassifierDefinition, Error, Result, Subject, Timestamp,
};
use lakebinder_store::Key;

use super::CrawlersApi;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

impl CrawlersApi<'_> {
    /// Given the old definition, if there is one, `define` returns the new one.
    pub fn put_classifier(
        &self,
        caller: &Caller,
        name: &str,
        is_new: bool,
        define: impl Fn(Option<ClassifierDefinition>) -> Result<ClassifierDefinition>,
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            scope.require_in_own_account()?;
            tx.lock_classifiers()?;
            let old = if is_new { None } else { Some(scope.classifier(name)?) };
            if is_new && tx.record(&Key::classifier(scope.account, name))?.is_some() {
                return Err(Error::already_exists(format!("Classifier {name} already exists.")));
            }
            let now = Timestamp::this_second();
            let (version, created_at) =
                old.as_ref().map_or((1, now), |old| (old.version + 1, old.created_at));
            let definition = define(old.map(|old| old.definition))?;
            tx.put_record(&Classifier {
                account: scope.account,
                name: name.to_owned(),
                version,
                created_at,
                updated_at: now,
                definition,
            })?;
            Ok((
                (),
                scope.change_of(
                    if is_new { Action::Create } else { Action::Update },
                    Subject::Classifier,
                    name,
                ),
            ))
        })
    }

    pub fn get_classifier(&self, caller: &Caller, name: &str) -> Result<Classifier> {
        self.look_up(caller, None, |scope| {
            scope.require_in_own_account().and_then(|()| scope.classifier(name))
        })
    }

    pub fn list_classifiers(
        &self,
        caller: &Caller,
        page: &PageRequest,
    ) -> Result<Listing<Classifier>> {
        self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            scope.list_records("classifiers", &Key::all(Some(scope.account)), page, |_| true)
        })
    }

    /// A crawler that still names it fails, and says so.
    pub fn delete_classifier(&self, caller: &Caller, name: &str) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            scope.require_in_own_account()?;
            tx.lock_classifiers()?;
            tx.delete_record(&scope.classifier(name)?)?;
            Ok(((), scope.change_of(Action::Delete, Subject::Classifier, name)))
        })
    }
}

impl Scope<'_> {
    pub(super) fn classifier(&self, name: &str) -> Result<Classifier> {
        self.tx
            .record(&Key::classifier(self.account, name))?
            .ok_or_else(|| Error::not_found(format!("Classifier {name} does not exist.")))
    }
}
