use lakebinder_model::{
    Action, Caller, Error, ErrorObject, Location, Properties, Result, Subject, Timestamp,
    WorkGroup, WorkGroupSettings,
};
use lakebinder_store::Key;

use super::AthenaApi;
use crate::services::glue::tags::merge_tags;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

impl AthenaApi<'_> {
    pub fn create_work_group(
        &self,
        caller: &Caller,
        name: &str,
        settings: &WorkGroupSettings,
        tags: &Properties,
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            scope.require_in_athena("workgroup", name)?;
            tx.hold_work_groups()?;
            if scope.find_work_group(name)?.is_some() {
                return Err(Error::already_exists(format!("WorkGroup {name} is already created.")));
            }
            let (account, name, settings) =
                (scope.account, name.to_owned(), scope.checked(settings.clone())?);
            let mut group = WorkGroup {
                account,
                name,
                created_at: Timestamp::now(),
                settings,
                tags: Properties::new(),
            };
            merge_tags(&mut group.tags, tags)?;
            tx.put_record(&group)?;
            Ok(((), scope.change_of(Action::Create, Subject::WorkGroup, group.name)))
        })
    }

    pub fn get_work_group(&self, caller: &Caller, name: &str) -> Result<WorkGroup> {
        self.look_up(caller, None, |scope| scope.work_group(name))
    }

    pub fn list_work_groups(
        &self,
        caller: &Caller,
        page: &PageRequest,
    ) -> Result<Listing<WorkGroup>> {
        let all = self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            let mut all =
                scope.tx.all_records(&Key::all(Some(scope.account)), |it: &WorkGroup| {
                    it.name != WorkGroup::PRIMARY
                })?;
            all.extend(scope.find_work_group(WorkGroup::PRIMARY)?);
            Ok(all)
        })?;
        self.page_of("work groups", all, page, |group| group.name.clone())
    }

    pub fn update_work_group(
        &self,
        caller: &Caller,
        name: &str,
        change: impl Fn(&mut WorkGroupSettings),
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            let mut group = scope.work_group(name)?;
            change(&mut group.settings);
            tx.put_record(&WorkGroup { settings: scope.checked(group.settings)?, ..group })?;
            Ok(((), scope.change_of(Action::Update, Subject::WorkGroup, name)))
        })
    }

    /// Its queries can still be fetched by id.
    pub fn delete_work_group(
        &self,
        caller: &Caller,
        name: &str,
        with_contents: bool,
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            let group = scope.work_group(name)?;
            if name == WorkGroup::PRIMARY {
                return Err(Error::invalid("The primary workgroup cannot be deleted."));
            }
            let queries = tx.all_records(
                &Key::all(Some(scope.account)),
                |it: &lakebinder_model::NamedQuery| it.work_group == name,
            )?;
            let statements =
                tx.all_records(&Key::prepared_statement(scope.account, name, ""), |_| true)?;
            if !with_contents && queries.len() + statements.len() > 0 {
                return Err(Error::invalid(format!("WorkGroup {name} is not empty.")));
            }
            queries.iter().try_for_each(|it| tx.delete_record(it))?;
            statements.iter().try_for_each(|it| tx.delete_record(it))?;
            tx.delete_record(&group)?;
            Ok(((), scope.change_of(Action::Delete, Subject::WorkGroup, name)))
        })
    }
}

impl Scope<'_> {
    pub(in crate::services) fn work_group(&self, name: &str) -> Result<WorkGroup> {
        self.require_in_athena("workgroup", name)?;
        self.find_work_group(name)?.ok_or_else(|| {
            Error::not_found(format!("WorkGroup {name} is not found."))
                .about(ErrorObject::WorkGroup)
        })
    }

    /// The `primary` workgroup exists even if nothing is stored for it.
    fn find_work_group(&self, name: &str) -> Result<Option<WorkGroup>> {
        let stored = self.tx.record(&Key::work_group(self.account, name))?;
        let (account, settings, tags) =
            (self.account, WorkGroupSettings::default(), Properties::new());
        let primary =
            WorkGroup { account, name: name.to_owned(), created_at: Timestamp(0), settings, tags };
        Ok(stored.or((name == WorkGroup::PRIMARY).then_some(primary)))
    }

    fn checked(&self, settings: WorkGroupSettings) -> Result<WorkGroupSettings> {
        let output = settings.output_location.as_deref().map(Location::parse).transpose()?;
        if output.is_some() && settings.keeps_results {
            return Err(Error::invalid(
                "A workgroup with managed query results cannot have an OutputLocation.",
            ));
        }
        self.check_output_is_in_s3(output.as_ref())?;
        let support = match &output {
            Some(_) => self.encryption_at(output.as_ref())?,
            None => self.encryption_of_objects()?,
        };
        support.of_new_file(settings.encryption.as_ref())?;
        if settings.kept_results_key.is_some() {
            self.encryption_at(None)?.check()?;
        }
        Ok(settings)
    }

    pub(super) fn check_output_is_in_s3(&self, output: Option<&Location>) -> Result<()> {
        let is_local = output.is_some_and(|it| it.path().is_some());
        self.catalog.refuse_if_strict(is_local, "On AWS, an OutputLocation is an s3:// URL")
    }
}
