//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const (
	targetAnnotation = "external-dns.kubernetes.io/target"
	fixedTarget      = "192.0.2.1"
	secretBytes      = 4 << 10
)

// fleet is a cluster with one Ingress for each name. It starts on first use.
type fleet struct {
	*cluster.Cluster
	owner          lab.T
	names, secrets int
}

func (f *fleet) grow(t lab.T, names int) *fleet {
	if f.Cluster == nil {
		f.Cluster = newCluster(f.owner, certManagerDir != "")
	}
	createAll(t, f.names, names, func(i int) error {
		return f.Client.Create(context.Background(), ingress("default", fmt.Sprint("host-", i), targetAnnotation, fixedTarget))
	})
	f.names = names
	return f
}

func (f *fleet) addSecrets(t lab.T, count int) *fleet {
	createAll(t, f.secrets, count, func(i int) error {
		body := make([]byte, secretBytes)
		_, _ = rand.Read(body)
		return f.Client.Create(context.Background(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("unrelated-", i)}, Data: map[string][]byte{"body": body},
		})
	})
	f.secrets = count
	return f
}

func createAll(t lab.T, from, to int, create func(int) error) {
	var group errgroup.Group
	group.SetLimit(32)
	for i := from; i < to; i++ {
		group.Go(func() error { return create(i) })
	}
	lab.Must(t, group.Wait())
}

// create creates the one object in a manifest.
func create(c *cluster.Cluster, manifest string) error {
	objects, err := cluster.Decode(manifest)
	if err != nil {
		return err
	}
	return c.Client.Create(context.Background(), objects[0])
}

// ingress asks for the host name.ZONE.
func ingress(namespace, name, annotation, target string) *networkingv1.Ingress {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}}}
	paths := []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{annotation: target}},
		Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{
			Host: name + "." + zone, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}},
		}}},
	}
}
