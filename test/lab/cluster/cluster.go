// Package cluster runs a real etcd and kube-apiserver on loopback, with RBAC and an audit log.
// There is no kubelet or scheduler: tests set the status of pods and nodes themselves.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/signpost-dev/signpost/test/lab"
)

// Scheme holds the types that Client knows. Add others in TestMain, before lab.Main.
var Scheme = runtime.NewScheme()

func init() {
	if err := scheme.AddToScheme(Scheme); err != nil {
		panic(err)
	}
}

// Cluster is a running control plane.
type Cluster struct {
	// Config, Client and Clientset act as the administrator, whose requests are not in the audit log.
	Config    *rest.Config
	Client    client.WithWatch
	Clientset kubernetes.Interface
	// AdminKubeconfig is the path of the administrator's kubeconfig.
	AdminKubeconfig string
	// Kubeconfig is the path of a kubeconfig for signpost: it may do anything, as the audited user DefaultUser.
	Kubeconfig string
	// APIServer and Etcd can be killed to cause an outage; RestartAPIServer and RestartEtcd end it.
	APIServer, Etcd *lab.Process

	owner       lab.T
	dir         string
	controllers sync.Once
	crds        sync.Mutex
}

// Shared returns the one cluster that the tests of a package share. The package needs lab.Main.
var Shared = lab.Shared(func(t lab.T) *Cluster { return New(t) })

// New starts a cluster that lasts as long as t. The flags go to kube-apiserver.
func New(t lab.T, flags ...string) *Cluster {
	t.Helper()
	log.SetLogger(logr.Discard()) // or controller-runtime prints a stack trace; only the first call counts
	c := &Cluster{owner: t, dir: t.TempDir()}
	etcd, peer := "http://"+lab.FreeAddr(t), "http://"+lab.FreeAddr(t)
	c.Etcd = lab.Start(t, lab.Command{Name: "etcd", Quiet: true, Args: []string{
		"--data-dir=" + filepath.Join(c.dir, "etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=error",
		"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		"--heartbeat-interval=50", "--election-timeout=250",
	}})
	c.Etcd.Await(t, func() error {
		_, err := lab.Get(etcd + "/health")
		return err
	})

	address := lab.FreeAddr(t)
	_, port, _ := net.SplitHostPort(address)
	cert, key := selfSigned(t)
	keyFile := lab.WriteFile(t, c.dir, "key.pem", key)
	adminToken, userToken := rand.Text(), rand.Text()
	tokens := fmt.Sprintf("%s,admin,1,system:masters\n%s,%s,2,system:masters\n", adminToken, userToken, DefaultUser)
	c.APIServer = lab.Start(t, lab.Command{Name: "kube-apiserver", Quiet: true, Env: []string{"GOGC=400"}, Args: append([]string{
		"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--tls-cert-file=" + lab.WriteFile(t, c.dir, "cert.pem", cert), "--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + lab.WriteFile(t, c.dir, "tokens.csv", tokens), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile,
		"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--enable-priority-and-fairness=false", "--profiling=false",
		"--audit-policy-file=" + lab.WriteFile(t, c.dir, "audit.yaml", auditPolicy),
		"--audit-log-path=" + c.auditLog(), "--audit-log-maxsize=10000",
	}, flags...)})

	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: adminToken, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(cert)}, WarningHandler: rest.NoWarnings{},
	}
	c.AdminKubeconfig = c.writeKubeconfig(t, adminToken, "")
	c.Kubeconfig = c.writeKubeconfig(t, userToken, "")
	var err error
	c.Clientset, err = kubernetes.NewForConfig(c.Config)
	lab.Must(t, err)
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: Scheme})
	lab.Must(t, err)
	c.awaitReady(t)
	return c
}

func (c *Cluster) awaitReady(t lab.T) {
	t.Helper()
	for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"} {
		c.APIServer.Await(t, func() error {
			return c.Clientset.Discovery().RESTClient().Get().AbsPath(path).Timeout(lab.Patience).Do(context.Background()).Error()
		})
	}
	// /readyz vouches neither for the allocator of cluster IPs nor for a write to an etcd that has just come back.
	c.APIServer.Await(t, func() error {
		probe := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "probe-"},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		}
		if err := c.Client.Create(context.Background(), probe); err != nil {
			return err
		}
		return c.Client.Delete(context.Background(), probe)
	})
}

// RestartAPIServer kills the API server if it runs, starts it again and waits until it is ready.
func (c *Cluster) RestartAPIServer(t lab.T) {
	t.Helper()
	c.APIServer.Restart(t)
	c.awaitReady(t)
}

// RestartEtcd stops etcd if it runs, starts it on the same data and waits until the API server is ready.
func (c *Cluster) RestartEtcd(t lab.T) {
	t.Helper()
	c.Etcd.Restart(t)
	c.awaitReady(t)
}

// StartControllerManager runs kube-controller-manager for the rest of the cluster's life, with the named controllers
// or else those for Deployments, ReplicaSets, namespaces and garbage collection. Only the first call counts.
func (c *Cluster) StartControllerManager(t lab.T, controllers ...string) {
	t.Helper()
	if len(controllers) == 0 {
		controllers = []string{"deployment", "replicaset", "namespace", "garbagecollector"}
	}
	path := lab.Tool(t, "kube-controller-manager")
	c.controllers.Do(func() {
		lab.Start(c.owner, lab.Command{Name: path, Args: []string{
			"--kubeconfig=" + c.AdminKubeconfig, "--controllers=" + strings.Join(controllers, ","),
			"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		}})
	})
}

// Command describes a run of kubectl or helm as the administrator.
func (c *Cluster) Command(name string, args ...string) lab.Command {
	return lab.Command{Name: name, Args: args, Env: []string{"KUBECONFIG=" + c.AdminKubeconfig}}
}

// Kubectl runs kubectl, which must succeed, and returns its output.
func (c *Cluster) Kubectl(t lab.T, args ...string) string {
	t.Helper()
	return lab.Output(t, c.Command("kubectl", args...))
}
