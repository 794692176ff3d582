//! Hybrid mode: a principal that has opted in is judged by its grants, though IAM alone decides for others.

use lakebinder_model::{
    Action, Caller, Change, Error, Grant, Grantee, LakeResource, Permissions, Result, Subject,
    Target, Touched,
};
use lakebinder_policy::lake::Rank;

use super::GrantsApi;
use super::wording::describe_resource;
use crate::access::Located;
use crate::transaction::Scope;

impl GrantsApi<'_> {
    pub fn opt_in(
        &self,
        caller: &Caller,
        grantee: &Grantee,
        resource: &LakeResource,
    ) -> Result<()> {
        self.write_policy(caller, None, |scope, tx| {
            let (located, old) = scope.find_opt_in(grantee, resource)?;
            scope.check_exists(grantee)?;
            let id = old.map_or_else(|| tx.new_object_id(), |old| Ok(old.id))?;
            let empty = scope.new_grant(
                &located,
                resource.target.clone(),
                grantee,
                Permissions::NONE,
                Permissions::NONE,
            );
            tx.put_grant(&Grant { id, is_opt_in: true, ..empty })?;
            Ok(((), change(scope, Action::Create, grantee, resource)))
        })
    }

    pub fn opt_out(
        &self,
        caller: &Caller,
        grantee: &Grantee,
        resource: &LakeResource,
    ) -> Result<()> {
        self.write_policy(caller, None, |scope, tx| {
            let (_, old) = scope.find_opt_in(grantee, resource)?;
            tx.delete_grant(&old.ok_or_else(|| {
                Error::not_found(format!("{grantee} has not opted in on this resource."))
            })?)?;
            Ok(((), change(scope, Action::Delete, grantee, resource)))
        })
    }
}

fn change(
    scope: Scope<'_>,
    action: Action,
    grantee: &Grantee,
    resource: &LakeResource,
) -> Option<Change> {
    scope
        .change_of(
            action,
            Subject::OptIn,
            format_args!("{grantee} on {}", describe_resource(resource)),
        )
        .map(|it| it.on([Touched::resource(scope.caller, resource)]))
}

impl Scope<'_> {
    fn find_opt_in(
        &self,
        grantee: &Grantee,
        resource: &LakeResource,
    ) -> Result<(Located, Option<Grant>)> {
        self.require_lake_call()?;
        if self.rank()? < Rank::Admin {
            return Err(Error::denied(
                "Insufficient Lake Formation permission(s): opt-ins take a data lake administrator.",
            ));
        } else if *grantee == Grantee::IamAllowed
            || !matches!(resource.target, Target::Database | Target::AllTables | Target::Table)
        {
            return Err(Error::invalid(
                "An opt-in is for a principal or an account, on a database, a table or all tables.",
            ));
        }
        let located = self.locate_visible(resource)?;
        let is_it = |grant: &Grant| {
            grant.is_opt_in && grant.granted_in == self.account && grant.target == resource.target
        };
        let old = self
            .tx
            .grants_to(located.anchor(), std::slice::from_ref(grantee))?
            .into_iter()
            .find(is_it);
        Ok((located, old))
    }
}
