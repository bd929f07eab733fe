package cache

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

func pod(name, version, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, ResourceVersion: version}, Spec: corev1.PodSpec{NodeName: node}}
}

func TestOnlyAWholeListingAddsAKindOrDropsAnObject(t *testing.T) {
	c := New(Kind{
		API:     listwatch.API{Groups: []string{""}, Resource: "pods", New: func() metav1.Object { return &corev1.Pod{} }},
		Indexes: map[string]func(client.Object) string{"node": func(o client.Object) string { return o.(*corev1.Pod).Spec.NodeName }},
	})
	var in listwatch.Informer
	for _, s := range c.stores {
		in = s.informer(func(string, error) {})
	}
	var heard []string
	c.Observe(t.Context(), &corev1.Pod{}, func(key client.ObjectKey, before, after client.Object) {
		heard = append(heard, fmt.Sprint(key.Name, ":", before != nil, ">", after != nil))
	})
	wantOnNode := func(want ...string) {
		t.Helper()
		var list corev1.PodList
		err := c.List(t.Context(), &list, client.InNamespace("a"), client.MatchingFields{"node": "n"})
		var got []string
		for _, p := range list.Items {
			got = append(got, p.Name)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}

	in.Failed(apierrors.NewNotFound(schema.GroupResource{}, ""))
	if err := c.Get(t.Context(), client.ObjectKey{Namespace: "a", Name: "x"}, &corev1.Pod{}); err == nil || apierrors.IsNotFound(err) {
		t.Errorf("an object of a kind that was never listed gives %v", err)
	}
	in.Begin(schema.GroupVersion{})
	for _, name := range []string{"same", "moved", "gone"} {
		in.Set(pod(name, "1", "n"), nil)
	}
	in.Set(pod("mended", "1", "n"), errors.New("a bad value"))
	in.Current()
	if err := c.Get(t.Context(), client.ObjectKey{Namespace: "a", Name: "mended"}, &corev1.Pod{}); fmt.Sprint(err) != "a bad value" {
		t.Errorf("an object that does not decode gives %v", err)
	}

	heard = nil
	in.Begin(schema.GroupVersion{})
	in.Failed(errors.New("cut short"))
	wantOnNode("gone", "mended", "moved", "same")
	in.Begin(schema.GroupVersion{})
	in.Set(pod("same", "1", "n"), nil)
	in.Set(pod("moved", "2", "other"), nil)
	in.Set(pod("mended", "2", "n"), nil)
	in.Current()
	wantOnNode("mended", "same")
	if got, want := strings.Join(heard, " "), "moved:true>true mended:false>true gone:true>false"; got != want {
		t.Errorf("the handler heard %s, want %s", got, want)
	}
}
