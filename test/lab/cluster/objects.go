package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
)

// Namespace creates a namespace with a new name and returns the name.
func (c *Cluster) Namespace(t lab.T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	lab.Must(t, c.Client.Create(context.Background(), namespace))
	return namespace.Name
}

// Decode splits YAML or JSON documents into objects.
func Decode(manifests string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil && len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Apply creates or updates the objects in manifests; a field left out since the last Apply is removed.
// Those without a namespace go into "default". A status, if one is given, is written too.
func (c *Cluster) Apply(t lab.T, manifests string) {
	t.Helper()
	c.ApplyIn(t, "default", manifests)
}

// ApplyIn is Apply with another namespace for objects that name none.
func (c *Cluster) ApplyIn(t lab.T, namespace, manifests string) {
	t.Helper()
	lab.Must(t, c.TryApply(namespace, manifests))
}

// TryApply is ApplyIn for manifests that the API server may refuse.
func (c *Cluster) TryApply(namespace, manifests string) error {
	return c.each(namespace, manifests, c.apply)
}

// Delete deletes the objects in manifests, looking in namespace for those that name none.
func (c *Cluster) Delete(t lab.T, namespace, manifests string) {
	t.Helper()
	lab.Must(t, c.each(namespace, manifests, func(o *unstructured.Unstructured) error {
		return c.Client.Delete(context.Background(), o)
	}))
}

func (c *Cluster) each(namespace, manifests string, do func(*unstructured.Unstructured) error) error {
	objects, err := Decode(manifests)
	if err != nil {
		return err
	}
	for _, object := range objects {
		namespaced, err := c.Client.IsObjectNamespaced(object)
		if err == nil {
			if namespaced && object.GetNamespace() == "" {
				object.SetNamespace(namespace)
			}
			err = do(object)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (c *Cluster) apply(object *unstructured.Unstructured) error {
	ctx, owner := context.Background(), client.FieldOwner("lab")
	err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), owner, client.ForceOwnership)
	if _, hasStatus := object.Object["status"]; err != nil || !hasStatus || object.GetKind() == crdKind {
		return err
	}
	return c.Client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(object), owner, client.ForceOwnership)
}

const crdKind = "CustomResourceDefinition"

// InstallCRDs installs the CRDs in the named files or folders, by default signpost's own, and waits until they are served.
func (c *Cluster) InstallCRDs(t lab.T, paths ...string) {
	t.Helper()
	if len(paths) == 0 {
		paths = []string{lab.Path(t, "deploy", "crds")}
	}
	var manifests []string
	for _, path := range paths {
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files, _ = filepath.Glob(filepath.Join(path, "*.yaml")) // the pattern is valid
		}
		for _, file := range files {
			manifests = append(manifests, lab.ReadFile(t, file))
		}
	}
	c.ApplyCRDs(t, strings.Join(manifests, "\n---\n"))
}

// InstallGatewayCRDs installs the standard Gateway API CRDs from the module that signpost is built with.
func (c *Cluster) InstallGatewayCRDs(t lab.T) {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	lab.Must(t, err)
	c.InstallCRDs(t, filepath.Join(strings.TrimSpace(string(dir)), "config", "crd", "standard"))
}

// ApplyCRDs installs the CRDs among manifests that are missing, and waits until they are served.
func (c *Cluster) ApplyCRDs(t lab.T, manifests string) {
	t.Helper()
	c.crds.Lock()
	defer c.crds.Unlock()
	crds, err := Decode(manifests)
	lab.Must(t, err)
	crds = slices.DeleteFunc(crds, func(o *unstructured.Unstructured) bool { return o.GetKind() != crdKind })
	for _, crd := range crds {
		lab.Must(t, client.IgnoreAlreadyExists(c.Client.Create(context.Background(), crd.DeepCopy())))
	}
	for _, crd := range crds {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		// Unless it is told the versions, the mapper looks only at those that the group had when it first asked.
		listed, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		var versions []string
		for _, v := range listed {
			if fields, ok := v.(map[string]any); ok && fields["served"] == true {
				versions = append(versions, fmt.Sprint(fields["name"]))
			}
		}
		lab.Eventually(t, func() error {
			_, err := c.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: group, Kind: kind}, versions...)
			return err
		})
		lab.Eventually(t, func() error { return c.listsVersions(group, versions) })
	}
}

// listsVersions asks the plain list of groups, which signpost reads and which lags behind what the mapper reads.
func (c *Cluster) listsVersions(group string, versions []string) error {
	body, err := c.Clientset.Discovery().RESTClient().Get().AbsPath("/apis").DoRaw(context.Background())
	for _, version := range versions {
		if err == nil && !strings.Contains(string(body), `"`+group+"/"+version+`"`) {
			return fmt.Errorf("/apis does not list %s/%s", group, version)
		}
	}
	return err
}

// AwaitEvent waits for an event on the named object that has that reason and mentions each of words.
func (c *Cluster) AwaitEvent(t lab.T, namespace, name, reason string, words ...string) (event corev1.Event) {
	t.Helper()
	lab.Eventually(t, func() error {
		var others []string
		for _, event = range slices.Backward(c.Events(t, namespace, name)) {
			if event.Reason == reason && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(event.Message, w) }) {
				return nil
			}
			others = append(others, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("%s/%s has no %s event that mentions %q, only %q", namespace, name, reason, words, others)
	})
	return event
}

// Events returns the events on the objects with that name. Those of cluster-scoped objects are in "default".
func (c *Cluster) Events(t lab.T, namespace, name string) []corev1.Event {
	t.Helper()
	list, err := c.Clientset.CoreV1().Events(namespace).List(context.Background(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	lab.Must(t, err)
	// The API server warns of a Service that is created just as it checks its cluster IPs.
	return slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return e.ReportingController == "ipallocator-repair-controller" })
}
