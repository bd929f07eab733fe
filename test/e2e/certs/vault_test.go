package certs

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

type fields = map[string]any

// startVault has an intermediate CA that signs at int/sign/web for the policy "sign". It returns the root.
func startVault(t *testing.T) (v *lab.Vault, root string) {
	v = lab.StartVault(t)
	for _, mount := range []string{"root", "int"} {
		v.Write(t, "sys/mounts/"+mount, fields{"type": "pki", "config": fields{"max_lease_ttl": "87600h"}})
	}
	root = fmt.Sprint(v.Write(t, "root/root/generate/internal", fields{"common_name": "root", "key_type": "ec", "ttl": "87600h"})["certificate"])
	csr := v.Write(t, "int/intermediate/generate/internal", fields{"common_name": "int", "key_type": "ec"})["csr"]
	signed := v.Write(t, "root/root/sign-intermediate", fields{"csr": csr, "ttl": "43800h"})["certificate"]
	v.Write(t, "int/intermediate/set-signed", fields{"certificate": fmt.Sprint(signed, "\n", root)})
	v.Write(t, "int/roles/web", fields{"allowed_domains": zone, "allow_subdomains": true, "require_cn": false, "key_type": "any", "max_ttl": "720h"})
	v.Write(t, "sys/policies/acl/sign", fields{"policy": `path "int/sign/web" { capabilities = ["update"] }`})
	for _, method := range []string{"approle", "cert", "kubernetes"} {
		v.Write(t, "sys/auth/"+method, fields{"type": method})
	}
	return v, root
}

func TestVault(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	v, root := startVault(t)
	grant := w.limitedUser()
	w.operator = w.run("--ca-injection=false", "--log-level=debug")

	token := fmt.Sprint(v.Write(t, "auth/token/create", fields{"policies": []string{"sign"}})["client_token"])
	w.credential("token", token)
	v.Write(t, "auth/approle/role/app", fields{"role_id": "app-id", "token_policies": "sign"})
	secretID := fmt.Sprint(v.Write(t, "auth/approle/role/app/secret-id", nil)["secret_id"])
	w.credential("secret-id", secretID)
	w.selfSigned()
	w.certify("client", "issuerRef: {name: self}, commonName: client, usages: [client auth, signing], "+ecKey)
	w.issued("client", 1)
	v.Write(t, "auth/cert/certs/client", fields{"certificate": string(w.secret("client").Data["tls.crt"]), "token_policies": "sign"})
	w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: vault}}")
	v.Write(t, "auth/kubernetes/config", fields{
		"kubernetes_host": w.cluster.Config.Host, "kubernetes_ca_cert": string(w.cluster.Config.CAData), "token_reviewer_jwt": w.cluster.Config.BearerToken, "disable_local_ca_jwt": true,
	})
	v.Write(t, "auth/kubernetes/role/app", fields{
		"bound_service_account_names": "vault", "bound_service_account_namespaces": w.namespace, "audience": "vault://" + w.namespace + "/kubernetes", "token_policies": "sign",
	})

	logins := map[string]string{
		"token":      "tokenSecretRef: {name: token, key: value}",
		"approle":    "appRole: {path: approle, roleId: app-id, secretRef: {name: secret-id, key: value}}",
		"cert":       "clientCertificate: {secretName: client}",
		"kubernetes": "kubernetes: {mountPath: /v1/auth/kubernetes, role: app, serviceAccountRef: {name: vault}}",
	}
	request := func(name, issuer, host string) {
		w.certify(name, fmt.Sprintf("issuerRef: {name: %s}, dnsNames: [%s], ipAddresses: [192.0.2.1], %s", issuer, host, ecKey))
	}
	for name, login := range logins {
		w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %s}, spec: {vault: {server: %q, path: int/sign/web, caBundle: %s, auth: {%s}}}}",
			name, v.URL, base64.StdEncoding.EncodeToString([]byte(v.Bundle)), login)
		request("by-"+name, name, name+".example.com")
	}
	contains(t, w.awaitIssuer("kubernetes", "VaultError"), "create serviceaccounts/token")
	grant(readSecrets + `{apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [vault], verbs: [create]},`)
	for name := range logins {
		w.issued("by-"+name, 1)
		data := w.secret("by-" + name).Data
		if lab.Must(t, openssl(t, data["tls.crt"], data["ca.crt"])); strings.TrimSpace(string(data["ca.crt"])) != root {
			t.Errorf("%s: ca.crt is not Vault's root", name)
		}
	}

	request("refused", "token", "example.net")
	contains(t, w.stalled("refused", "VaultError"), "not allowed by this role")
	w.patch("by-token", &corev1.Secret{}, `{"data":{"ca.crt":null}}`)
	w.issued("by-token", 2)

	v.Seal(t)
	request("late", "approle", "late.example.com")
	contains(t, w.awaitIssuer("approle", "VaultError"), "sealed")
	contains(t, w.stalled("by-approle", "IssuerNotReady"), "will not be renewed", "sealed")
	v.Unseal(t)
	w.awaitIssuer("approle", "VaultVerified")
	w.issued("late", 1)

	v.Write(t, "auth/token/revoke", fields{"token": token})
	w.renew("by-token")
	contains(t, w.awaitIssuer("token", "VaultError"), "may have expired")
	w.expectUnseen(token, secretID)
}
