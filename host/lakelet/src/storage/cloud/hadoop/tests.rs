use super::*;

const ABFSS: &str = "abfss://lake@shop.dfs.core.windows.net";

/// Options go in and come out as `name=value`, separated by spaces.
fn translated(url: &str, options: &str) -> Result<String> {
    let (scheme, rest) = url.split_once("://").unwrap();
    let pairs = options.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let options: Vec<_> = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let ours = translate(&Address::parse(scheme, rest).unwrap(), &options)?;
    Ok(ours.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
}

#[test]
fn options_keep_their_order_and_reach_only_their_own_bucket() {
    for (url, options, ours) in [
        (
            "s3://lake",
            "s3.region=a timeout=1s hadoop.fs.s3a.access.key=b",
            "aws_region=a timeout=1s aws_access_key_id=b",
        ),
        ("s3://lake", "fs.s3a.connection.maximum=9 fs.s3a.bucket.probe=0 fs.oss.anything=1", ""),
        ("s3://my-lake", "s3.bucket.my-lake.region=a s3.endpoint.region=b s3.bucket.other.x=c", "aws_region=a"),
        ("s3://lake", "s3.encryption.algorithm=SSE-KMS s3.bucket.lake.server-side-encryption-algorithm=", ""),
        (
            "s3://lake",
            "s3.encryption.key=k s3.encryption.algorithm=SSE-C",
            "aws_sse_customer_key_base64=k aws_server_side_encryption=sse-c",
        ),
        ("oss://lake", "fs.oss.accessKeyId=a fs.oss.endpoint=b", "oss_access_key_id=a oss_endpoint=https://b"),
        (
            ABFSS,
            "fs.azure.account.key.Shop.blob.core.windows.net=a azure.account.key=b \
             fs.azure.account.key.other.dfs.core.windows.net=c fs.azure.sas.other.shop.blob.core.windows.net=d",
            "azure_storage_account_key=a",
        ),
        (
            ABFSS,
            "fs.azure.account.oauth2.client.endpoint=https://login.example/t/oauth2/v2.0/token",
            "azure_authority_host=https://login.example azure_tenant_id=t",
        ),
    ] {
        assert_eq!(translated(url, options).unwrap(), ours);
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_name_alone() {
    for (url, name) in [
        ("s3://lake", "fs.s3a.encryption.algorithm"),
        ("s3://lake", "fs.s3a.encryption.key"),
        ("s3://lake", "s3.path-style-access"),
        ("s3://lake", "fs.s3a.bucket.lake.acl.default"),
        ("s3://lake", "fs.s3a.aws.credentials.provider"),
        ("s3://lake", "fs.s3a.assumed.role.policy"),
        ("oss://lake", "fs.oss.server-side-encryption"),
        ("gs://lake", "fs.gs.encryption.key"),
        (ABFSS, "fs.azure.account.auth.type.shop.dfs.core.windows.net"),
    ] {
        let message = translated(url, &format!("{name}=hunter2")).unwrap_err().to_string();
        assert!(message.contains(&format!("`{name}`")) && !message.contains("hunter2"), "{message}");
    }
}
