//! The system tables and their columns. One without a source is empty, since no such object can exist.

use super::{Fill, INFORMATION_SCHEMA, PG_CATALOG, SystemTable, external, keys, native, session};

const fn pg(name: &'static str, sources: &'static [Fill], columns: &'static str) -> SystemTable {
    SystemTable { schema: PG_CATALOG, name, columns, sources }
}

const fn standard(
    name: &'static str,
    sources: &'static [Fill],
    columns: &'static str,
) -> SystemTable {
    SystemTable { schema: INFORMATION_SCHEMA, name, columns, sources }
}

const COLUMNS: &str = "table_catalog table_schema table_name column_name ordinal_position:int column_default is_nullable \
    data_type character_maximum_length:int numeric_precision:int numeric_precision_radix:int numeric_scale:int \
    datetime_precision:int interval_type interval_precision character_set_catalog character_set_schema character_set_name \
    collation_catalog collation_schema collation_name domain_name udt_catalog=dev udt_schema=pg_catalog udt_name remarks";

#[rustfmt::skip]
pub(super) static ALL: &[SystemTable] = &[
    pg("pg_namespace", &[native::schemas], "oid:oid nspname nspowner:oid nspacl:text[]"),
    pg("pg_class", &[native::relations, keys::index_relations], "oid:oid relname relnamespace:oid reltype:oid=0 reloftype:oid=0 \
        relowner:oid relam:oid=0 relfilenode:oid=0 reltablespace:oid=0 relpages:int=0 reltuples:real=-1 reltoastrelid:oid=0 \
        relhasindex:bool=f relisshared:bool=f relpersistence=p relkind relnatts:small relchecks:small=0 reltriggers:small=0 \
        relhasoids:bool=f relhaspkey:bool=f relhasrules:bool=f relhastriggers:bool=f relhassubclass:bool=f \
        relispartition:bool=f relacl:text[] reloptions:text[] reldiststyle:small=0"),
    pg("pg_attribute", &[native::columns, keys::index_columns], "attrelid:oid attname atttypid:oid attstattarget:int=-1 attlen:small attnum:small \
        attndims:int=0 atttypmod:int attstorage=p attnotnull:bool=f atthasdef:bool=f attidentity= attgenerated= attisdropped:bool=f \
        attislocal:bool=t attinhcount:int=0 attcollation:oid=0 attacl:text[] attisdistkey:bool=f attsortkeyord:int=0 \
        attencodingtype:small=0"),
    pg("pg_attrdef", &[native::defaults], "adrelid:oid adnum:small adbin adsrc"),
    pg("pg_description", &[native::descriptions], "objoid:oid classoid:oid objsubid:int=0 description"),
    pg("pg_constraint", &[keys::constraints], "oid:oid conname connamespace:oid contype condeferrable:bool=f \
        condeferred:bool=f convalidated:bool=f conrelid:oid contypid:oid=0 conindid:oid confrelid:oid confupdtype=a \
        confdeltype=a confmatchtype=s conkey:small[] confkey:small[] conbin consrc"),
    pg("pg_index", &[keys::indexes], "indexrelid:oid indrelid:oid indnatts:small indnkeyatts:small indisunique:bool=t \
        indisprimary:bool indisexclusion:bool=f indimmediate:bool=t indisclustered:bool=f indisvalid:bool=t \
        indisreplident:bool=f indkey:small[] indclass:oid[] indoption indexprs indpred"),
    pg("pg_depend", &[native::dependencies, keys::foreign_keys], "classid:oid=2618 objid:oid objsubid:int=0 refclassid:oid=1259 refobjid:oid \
        refobjsubid:int=0 deptype=n"),
    pg("pg_rewrite", &[native::views], "oid:oid rulename=_RETURN ev_class:oid ev_type=1 ev_enabled=O is_instead:bool=t"),
    pg("pg_tables", &[native::tables], "schemaname tablename tableowner tablespace hasindexes:bool=f hasrules:bool=f \
        hastriggers:bool=f"),
    pg("pg_views", &[native::views], "schemaname viewname viewowner definition"),
    pg("pg_table_def", &[native::columns_on_path], "schemaname tablename column type encoding=none distkey:bool=f sortkey:int=0 \
        notnull:bool"),
    pg("pg_get_late_binding_view_cols", &[native::late_binding_columns], "view_schema view_name col_name col_type col_num:int"),
    pg("pg_type", &[session::types], "oid:oid typname typnamespace:oid=11 typowner:oid=100 typlen:small typbyval:bool=f typtype=b \
        typcategory typisdefined:bool=t typdelim=, typrelid:oid=0 typelem:oid=0 typarray:oid=0 typinput typreceive \
        typnotnull:bool=f typbasetype:oid=0 typtypmod:int=-1 typndims:int=0 typcollation:oid=0 typdefault"),
    pg("pg_database", &[session::databases], "oid:oid datname datdba:oid=100 encoding:int=6 datcollate=C datctype=C \
        datistemplate:bool=f datallowconn:bool datconnlimit:int=-1 dattablespace:oid=0 datacl:text[]"),
    pg("pg_user", &[session::users], "usename usesysid:oid usecreatedb:bool=f usesuper:bool usecatupd:bool=f passwd=******** \
        valuntil useconfig:text[]"),
    pg("pg_roles", &[session::users], "oid:oid rolname rolsuper:bool rolinherit:bool=t rolcreaterole:bool=f rolcreatedb:bool=f \
        rolcanlogin:bool=t rolreplication:bool=f rolconnlimit:int=-1 rolvaliduntil"),
    pg("pg_settings", &[session::settings], "name setting unit category short_desc"),
    pg("pg_stat_activity", &[session::activity], "datid:oid=100 datname=dev procpid:int pid:int usesysid:oid usename state \
        current_query"),
    pg("pg_get_keywords", &[session::keywords], "word catcode=R catdesc=reserved"),
    pg("pg_am", &[keys::index_method], "oid:oid amname amtype=i"),
    pg("pg_auth_members", &[], "roleid:oid member:oid grantor:oid admin_option:bool"),
    pg("pg_collation", &[], "oid:oid collname collnamespace:oid"),
    pg("pg_enum", &[], "oid:oid enumtypid:oid enumsortorder:real enumlabel"),
    pg("pg_group", &[], "groname grosysid:oid grolist:oid[]"),
    pg("pg_inherits", &[], "inhrelid:oid inhparent:oid inhseqno:int"),
    pg("pg_opclass", &[], "oid:oid opcname opcdefault:bool"),
    pg("pg_proc", &[], "oid:oid proname pronamespace:oid proowner:oid prolang:oid prokind proisagg:bool prorettype:oid \
        proargtypes:oid[] proallargtypes:oid[] proargmodes:text[] proargnames:text[] prosrc"),
    pg("pg_sequence", &[], "seqrelid:oid seqtypid:oid seqstart:oid seqincrement:oid seqmax:oid seqmin:oid seqcache:oid \
        seqcycle:bool"),
    pg("pg_tablespace", &[], "oid:oid spcname"),
    pg("pg_trigger", &[], "oid:oid tgrelid:oid tgname tgenabled tgisinternal:bool tgconstraint:oid"),

    pg("svv_external_schemas", &[external::made_schemas], "esoid:oid eskind:small=1 schemaname esowner:oid databasename esoptions"),
    pg("svv_external_databases", &[external::databases], "eskind:small=1 esoptions databasename location parameters"),
    pg("svv_external_tables", &[external::tables], "redshift_database_name schemaname tablename tabletype location input_format \
        output_format serialization_lib serde_parameters compressed:int parameters"),
    pg("svv_external_columns", &[external::columns], "redshift_database_name schemaname tablename columnname external_type \
        columnnum:int part_key:int is_nullable=true"),
    pg("svv_external_partitions", &[external::partitions], "schemaname tablename values location input_format output_format \
        serialization_lib serde_parameters compressed:int parameters"),
    pg("svv_tables", &[native::relations, external::tables], "table_catalog table_schema table_name table_type remarks"),
    pg("svv_columns", &[native::all_columns, external::standard_columns], COLUMNS),
    pg("svv_redshift_databases", &[session::databases], "database_name database_owner:oid=100 database_type database_acl \
        database_options database_isolation_level"),
    pg("svv_all_schemas", &[native::schemas, external::mounted_schemas], "database_name schema_name schema_owner:oid schema_type \
        schema_acl source_database schema_option"),
    pg("svv_all_tables", &[native::relations_by_kind, external::all_tables], "database_name schema_name table_name table_type \
        table_acl remarks"),
    pg("svv_all_columns", &[native::all_columns, external::all_columns], "database_name schema_name table_name column_name \
        ordinal_position:int column_default is_nullable data_type character_maximum_length:int numeric_precision:int \
        numeric_scale:int remarks"),

    standard("schemata", &[native::standard_schemas], "catalog_name schema_name schema_owner default_character_set_name"),
    standard("tables", &[native::relations], "table_catalog table_schema table_name table_type"),
    standard("views", &[native::views], "table_catalog table_schema table_name view_definition check_option=NONE is_updatable=NO"),
    standard("columns", &[native::columns], COLUMNS),
    standard("table_constraints", &[keys::constraints], "constraint_catalog constraint_schema constraint_name table_catalog \
        table_schema table_name constraint_type is_deferrable=NO initially_deferred=NO"),
    standard("key_column_usage", &[keys::key_columns], "constraint_catalog constraint_schema constraint_name table_catalog \
        table_schema table_name column_name ordinal_position:int"),
    standard("table_privileges", &[native::table_privileges], "grantor grantee table_catalog table_schema table_name privilege_type \
        is_grantable=NO"),

    // The functions of the dialect look their answers up in these.
    pg("$session", &[session::facts], "name setting"),
    pg("$search_path", &[session::search_path], "has_implicit:bool schemas:text[]"),
    pg("$relations", &[native::relations, keys::index_relations], "oid:oid is_visible:bool definition name"),
    pg("$names", &[session::names], "kind name oid:oid"),
    pg("$grants", &[session::grants], "oid:oid grants:text[]"),
    pg("$indexes", &[keys::index_definitions], "oid:oid position:int definition"),
];
