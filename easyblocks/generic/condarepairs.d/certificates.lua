
-- CMake looks for the host's certificates where Debian keeps them, unless this variable names another file.
if not isFile("/etc/ssl/certs/ca-certificates.crt") then
    for _, bundle in ipairs({"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) do
        if isFile(bundle) then
            pushenv("SSL_CERT_FILE", os.getenv("SSL_CERT_FILE") or bundle)
            break
        end
    end
end
