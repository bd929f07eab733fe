package listwatch

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

func TestABadTimeHurtsOnlyItsObjectButACutListFails(t *testing.T) {
	const bad = `{"metadata": {"name": "bad"}, "status": {"conditions": [{"type": "X", "lastTransitionTime": "2026-01-01t00:00:00z"}]}}`
	list := `{"items": [` + bad + `, ` + item("good", "2") + `], "metadata": {"resourceVersion": "5"}}`
	sound := map[string]bool{}
	read := func(text string) error {
		return readList(strings.NewReader(text), services.New, func(o metav1.Object, err error) { sound[o.GetName()] = err == nil }, func(metav1.ListMeta) {})
	}
	if err := read(list); err != nil || len(sound) != 2 || sound["bad"] || !sound["good"] {
		t.Errorf("got %v and %v", sound, err)
	}
	for n := range len(list) {
		if read(list[:n]) == nil {
			t.Errorf("%q was taken for a whole list", list[:n])
		}
	}
}

func TestAProtobufListThatIsCutAnywhereIsNotTakenForWhole(t *testing.T) {
	list := &corev1.ServiceList{ListMeta: metav1.ListMeta{ResourceVersion: "5"}, Items: make([]corev1.Service, 3)}
	for i := range list.Items {
		list.Items[i].Name = strings.Repeat("a", 100*i+1) // From 128 bytes on, a length takes two bytes.
	}
	var whole strings.Builder
	if err := protobuf.NewSerializer(nil, nil).Encode(list, &whole); err != nil {
		t.Fatal(err)
	}
	for n := range whole.Len() + 1 {
		var version string
		var items int
		err := readList(strings.NewReader(whole.String()[:n]), services.New, func(metav1.Object, error) { items++ }, func(m metav1.ListMeta) { version = m.ResourceVersion })
		if accepted := err == nil && version != ""; accepted && items != len(list.Items) || !accepted && n == whole.Len() {
			t.Errorf("%d of %d bytes gave %d items, the version %q and the error %v", n, whole.Len(), items, version, err)
		}
	}
}

func TestAProtobufListThatBreaksAnywhereNamesTheCause(t *testing.T) {
	var whole strings.Builder
	if err := protobuf.NewSerializer(nil, nil).Encode(&corev1.ServiceList{Items: make([]corev1.Service, 2)}, &whole); err != nil {
		t.Fatal(err)
	}
	for n := len(protobufMagic); n < whole.Len(); n++ {
		body := io.MultiReader(strings.NewReader(whole.String()[:n]), iotest.ErrReader(context.DeadlineExceeded))
		if err := readList(body, services.New, func(metav1.Object, error) {}, func(metav1.ListMeta) {}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a time-out after %d bytes gave the error %v", n, err)
		}
	}
}
