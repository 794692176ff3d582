use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, NamedExpression, Result};

use super::{Done, catalog_id, catalog_or_own, page, resource, wire};

/// The two requests have the same members, but are different types.
macro_rules! expression_of {
    ($request:ident, $caller:ident) => {
        NamedExpression {
            account: catalog_or_own($request.catalog_id.as_deref(), $caller)?,
            expression: resource::expression(&$request.expression)?,
            name: $request.name,
            description: $request.description,
        }
    };
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateLFTagExpressionRequest,
) -> Result<Done> {
    catalog.lf_tags().create_expression(caller, &expression_of!(request, caller)).map(|()| Done {})
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetLFTagExpressionRequest,
) -> Result<wire::LFTagExpression> {
    catalog
        .lf_tags()
        .get_expression(caller, catalog_id(request.catalog_id.as_deref())?, &request.name)
        .map(render)
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListLFTagExpressionsRequest,
) -> Result<wire::ListLFTagExpressionsResponse> {
    let listing = catalog.lf_tags().list_expressions(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &page(request.next_token, request.max_results, 100),
    )?;
    Ok(wire::ListLFTagExpressionsResponse {
        lf_tag_expressions: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateLFTagExpressionRequest,
) -> Result<Done> {
    catalog.lf_tags().update_expression(caller, &expression_of!(request, caller)).map(|()| Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteLFTagExpressionRequest,
) -> Result<Done> {
    catalog
        .lf_tags()
        .delete_expression(caller, catalog_id(request.catalog_id.as_deref())?, &request.name)
        .map(|()| Done {})
}

fn render(named: NamedExpression) -> wire::LFTagExpression {
    wire::LFTagExpression {
        name: Some(named.name),
        description: named.description,
        catalog_id: Some(named.account.to_string()),
        expression: Some(resource::render_expression(named.expression)),
    }
}
