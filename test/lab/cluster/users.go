package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
)

// DefaultUser is the name that Cluster.Kubeconfig has in the audit log.
const DefaultUser = "signpost"

// User is an identity whose requests can be counted apart from those of other tests.
type User struct {
	Name       string // for Requests and Writes
	Kubeconfig string // a path
}

// ServiceAccount creates the account if it is missing, and returns it with only the rights that RBAC gives it.
// The roles and bindings that were written before are in force by then.
func (c *Cluster) ServiceAccount(t lab.T, namespace, name string) User {
	t.Helper()
	ctx := context.Background()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	lab.Must(t, client.IgnoreAlreadyExists(c.Client.Create(ctx, account)))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	request, err := c.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	lab.Must(t, err)
	c.AwaitRBAC(t)
	return User{
		Name:       "system:serviceaccount:" + namespace + ":" + name,
		Kubeconfig: c.writeKubeconfig(t, request.Status.Token, namespace),
	}
}

// rbacMarkers give the user NAME one right through a Role, and one through a ClusterRole.
const rbacMarkers = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: NAME}, rules: [{apiGroups: [""], resources: [markers], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME}, roleRef: {kind: Role, name: NAME}, subjects: [{kind: User, name: NAME}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}, rules: [{apiGroups: [""], resources: [markers], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME}, roleRef: {kind: ClusterRole, name: NAME}, subjects: [{kind: User, name: NAME}]}`

// AwaitRBAC waits until the roles and bindings written so far are in force. The
// authorizer learns of each kind in order, so it has them once it has a newer one of each.
func (c *Cluster) AwaitRBAC(t lab.T) {
	t.Helper()
	name := "marker-" + strings.ToLower(rand.Text()[:8])
	markers := "---" + strings.ReplaceAll(rbacMarkers, "NAME", name)
	c.ApplyIn(t, metav1.NamespaceSystem, markers)
	for _, verb := range []string{"get", "list"} {
		lab.Eventually(t, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: name, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: metav1.NamespaceSystem, Verb: verb, Resource: "markers"},
			}}
			if err := c.Client.Create(context.Background(), review); err != nil || review.Status.Allowed {
				return err
			}
			return errors.New("the authorizer has not caught up")
		})
	}
	c.Delete(t, metav1.NamespaceSystem, markers)
}

// NewUser returns a new user that may do anything.
func (c *Cluster) NewUser(t lab.T) User {
	t.Helper()
	name := "user-" + strings.ToLower(rand.Text()[:8])
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	lab.Must(t, err)
	config.AuthInfos["lab"].Impersonate = name
	config.AuthInfos["lab"].ImpersonateGroups = []string{"system:masters"}
	path := filepath.Join(c.dir, name)
	lab.Must(t, clientcmd.WriteToFile(*config, path))
	return User{Name: name, Kubeconfig: path}
}

func (c *Cluster) writeKubeconfig(t lab.T, token, namespace string) string {
	t.Helper()
	path := filepath.Join(c.dir, fmt.Sprintf("kubeconfig-%.6s", rand.Text()))
	lab.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab", Namespace: namespace}},
		CurrentContext: "lab",
	}, path))
	return path
}

// selfSigned makes the API server's certificate and key, which is much quicker than letting it make RSA keys.
func selfSigned(t lab.T) (certPEM, keyPEM string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0), IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	lab.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	lab.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}
