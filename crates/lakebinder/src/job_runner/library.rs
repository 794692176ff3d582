//! The Python package `awsglue`, which the binary carries, so that a runner needs nothing of it installed.

use std::io;
use std::path::Path;

macro_rules! modules {
    ($($name:literal)*) => {
        const MODULES: &[(&str, &str)] = &[$((concat!($name, ".py"), include_str!(concat!("../../awsglue/", $name, ".py")))),*];
    };
}

modules! {
    "__init__" "_aws" "_bookmarks" "_casts" "_catalog_reads" "_catalog_writes" "_choices" "_files" "_formats"
    "_jdbc" "_launch" "_metastore" "_nesting" "_options" "_purge" "_records" "_reshaping" "_run" "_schemas"
    "_session" "_setup" "_supervisor" "_thrift" "_writes" "context" "data_sink" "data_source" "dynamicframe"
    "gluetypes" "job" "transforms" "utils"
}

/// `folder` then goes on `PYTHONPATH`.
pub fn write_to(folder: &Path) -> io::Result<()> {
    let package = folder.join("awsglue");
    std::fs::create_dir_all(&package)?;
    MODULES.iter().try_for_each(|(name, text)| std::fs::write(package.join(name), text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_module_is_carried() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/awsglue")).unwrap();
        let names = files.map(|it| it.unwrap().file_name().into_string().unwrap());
        let missing = Vec::from_iter(
            names.filter(|it| it.ends_with(".py") && super::MODULES.iter().all(|own| own.0 != it)),
        );
        assert_eq!(missing, [""; 0]);
    }
}
