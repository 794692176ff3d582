//! `GetObjectAttributes`.

use lakebinder_catalog::FileAction;
use lakebinder_lake::objects::Object;
use lakebinder_model::{Error, excerpt};
use quick_xml::escape::escape;

use crate::call::Call;
use crate::direct::{XmlReply, xml};
use crate::reply::header_map;

pub(crate) async fn get(call: &Call, bucket: &str, key: &str) -> XmlReply {
    let permit = call.permit(FileAction::Read, bucket, key).await?;
    let (object, _) = call.objects().head(&permit, None).await?;
    let asked = call.state.headers.get_all("x-amz-object-attributes").iter();
    let asked = asked.flat_map(|it| it.to_str().unwrap_or_default().split(',')).map(str::trim);
    let elements = asked.map(|name| element(name, &object)).collect::<Result<Vec<_>, _>>()?;
    if elements.is_empty() {
        return Err(Error::invalid("The header x-amz-object-attributes is missing.").into());
    }
    let mut reply = xml(format!(
        "<GetObjectAttributesResponse>{}</GetObjectAttributesResponse>",
        elements.concat()
    ))?;
    let time = jiff::Timestamp::from_millisecond(object.modified_at.0).unwrap_or_default();
    let time = time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    reply.headers_mut().extend(header_map([("last-modified".into(), time)])?);
    Ok(reply)
}

/// Is empty if the object has no such attribute.
fn element(name: &str, object: &Object) -> Result<String, Error> {
    let content = match name {
        "ETag" => Some(escape(&object.etag).into_owned()),
        "ObjectSize" => Some(object.size.to_string()),
        "StorageClass" => Some(escape(object.storage_class()).into_owned()),
        "ObjectParts" => {
            let count = object.etag.split_once('-').and_then(|it| it.1.parse::<u32>().ok());
            count.map(|it| format!("<PartsCount>{it}</PartsCount>"))
        }
        "Checksum" => object.headers.iter().find_map(|(header, value)| {
            let algorithm = header.strip_prefix("x-amz-checksum-")?.to_ascii_uppercase();
            let kind = "<ChecksumType>FULL_OBJECT</ChecksumType>";
            Some(format!("<Checksum{algorithm}>{}</Checksum{algorithm}>{kind}", escape(value)))
        }),
        _ => {
            return Err(Error::invalid(format!("An object has no attribute '{}'.", excerpt(name))));
        }
    };
    Ok(content.map(|it| format!("<{name}>{it}</{name}>")).unwrap_or_default())
}
