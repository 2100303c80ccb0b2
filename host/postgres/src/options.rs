//! The options of servers, user mappings and foreign tables, and who may give which.

use pgrx::pg_sys::{self, Oid};

use crate::errors::{Code, raise};

pub type Pairs = Vec<(String, String)>;

pub const MACHINE_CREDENTIALS: &str = "machine_credentials";
const OF_TABLE: [&str; 6] = ["table", "branch", "missing_columns", "snapshot", "tag", "as_of"];
/// None of these reaches a file or an identity of the machine.
const FOR_ANY_SERVER: [&str; 4] = ["warehouse", "aws_endpoint_url", "aws_region", "aws_allow_http"];
const FOR_ANY_MAPPING: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
const PRIVILEGED: &str = "only a role with the privileges of pg_write_server_files";

pub fn get<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(given, _)| given == name).map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
}

pub fn is_privileged(role: Oid) -> bool {
    // SAFETY: both take plain values.
    unsafe { pg_sys::has_privs_of_role(role, pg_sys::get_role_oid(c"pg_write_server_files".as_ptr(), false)) }
}

/// As against an option of the store.
pub fn is_of_catalog(name: &str) -> bool {
    name.contains(['.', '-']) || ["metastore", "warehouse", "uri", "prefix", "token", "timeout"].contains(&name)
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_harmless = ["token.provider", "data-token.enabled", "aws_sse_kms_key_id"].contains(&name.as_str());
    let words = ["key", "secret", "token", "password", "sas", "header.", "connection_string", "service_account"];
    !is_harmless && !name.starts_with("table-default.") && words.iter().any(|word| name.contains(word))
}

fn is_on_s3(server: &[(String, String)]) -> bool {
    get(server, "uri").is_none() && get(server, "warehouse").is_some_and(|url| url.starts_with("s3://"))
}

fn is_local(server: &[(String, String)]) -> bool {
    get(server, "uri").is_none() && get(server, "warehouse").is_some_and(|path| path.starts_with('/'))
}

fn deny(message: String) -> ! {
    raise(Code::ERRCODE_INSUFFICIENT_PRIVILEGE, message)
}

fn check_plain(pairs: &[(String, String)], allowed: &[&str]) {
    if let Some((name, _)) = pairs.iter().find(|(name, _)| !allowed.contains(&name.as_str())) {
        deny(format!("{PRIVILEGED} may give the option \"{name}\"; others may give {}", allowed.join(", ")));
    }
}

fn check_plain_server(server: &[(String, String)]) {
    check_plain(server, &FOR_ANY_SERVER);
    if !is_on_s3(server) {
        deny(format!("{PRIVILEGED} may name a warehouse that is not on S3"));
    }
}

/// No message has an option's value.
pub fn validate(pairs: &[(String, String)], catalog: Oid, role: Oid) {
    let wrong = |message: String| raise(Code::ERRCODE_FDW_INVALID_OPTION_NAME, message);
    let allow_only = |allowed: &[&str]| {
        if let Some((name, _)) = pairs.iter().find(|(name, _)| !allowed.contains(&name.as_str())) {
            wrong(format!("there is no option \"{name}\" here; there are: {}", allowed.join(", ")));
        }
    };
    match catalog {
        pg_sys::ForeignServerRelationId => {
            if let Some((name, _)) = pairs.iter().find(|(name, _)| is_secret(name) || name == MACHINE_CREDENTIALS) {
                wrong(format!("every role can read a server's options, so give \"{name}\" in a user mapping"));
            }
            match get(pairs, "uri").or(get(pairs, "warehouse")) {
                None => wrong(format!(
                    "a server needs the option \"warehouse\", or a catalog's \"uri\"; this one has ({})",
                    Vec::from_iter(pairs.iter().map(|(name, _)| name.as_str())).join(", ")
                )),
                Some(place) if !place.starts_with('/') && !place.contains(":/") => {
                    wrong("a warehouse is a URL such as s3://lake, or a path that begins with /".into())
                }
                Some(_) if !is_privileged(role) => check_plain_server(pairs),
                Some(_) => {}
            }
        }
        pg_sys::UserMappingRelationId => {
            if get(pairs, MACHINE_CREDENTIALS).is_some_and(|value| value != "true") {
                wrong(format!("\"{MACHINE_CREDENTIALS}\" can only be 'true'"));
            }
            if !is_privileged(role) {
                check_plain(pairs, &FOR_ANY_MAPPING);
            }
        }
        pg_sys::ForeignTableRelationId if get(pairs, "table").is_some_and(|name| !name.contains('.')) => {
            wrong("the option \"table\" is spelled database.table".into())
        }
        pg_sys::ForeignTableRelationId => allow_only(&OF_TABLE),
        pg_sys::AttributeRelationId => allow_only(&["column_name"]),
        _ => allow_only(&[]),
    }
}

/// At each use, since a role's privileges and a server's owner can change.
pub fn check_use((server, owner): (&[(String, String)], Oid), mapping: &[(String, String)], role: Oid) {
    if !is_privileged(owner) {
        check_plain_server(server);
    }
    let has_keys = FOR_ANY_MAPPING[..2].iter().all(|name| get(mapping, name).is_some());
    // The owner of a server chooses where signed requests go.
    let may_use_machine = is_privileged(owner) && (is_privileged(role) || get(mapping, MACHINE_CREDENTIALS).is_some());
    if !(may_use_machine || is_local(server) || is_on_s3(server) && has_keys) {
        deny(format!(
            "this role may not use the machine's own credentials; for a warehouse on S3, give it a user mapping with \
            aws_access_key_id and aws_secret_access_key, or have a privileged role add {MACHINE_CREDENTIALS} 'true' to it"
        ));
    }
}
