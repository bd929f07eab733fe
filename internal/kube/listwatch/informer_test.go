package listwatch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

var services = API{Groups: []string{""}, Resource: "services", BuiltIn: true, New: func() metav1.Object { return &corev1.Service{} }}

// exchange is a request's query, in part, with its answer.
type exchange struct {
	query string
	code  int
	body  string
}

// refused, as a code, refuses the connection.
const refused = -1

// script plays an API server that fails in ways which a real one does not on demand.
type script struct {
	t    *testing.T
	rest []exchange
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	if len(s.rest) == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	next := s.rest[0]
	if s.rest = s.rest[1:]; !strings.HasPrefix(strings.TrimPrefix(r.URL.RawQuery, "allowWatchBookmarks=true&"), next.query) {
		s.t.Errorf("the query is %s, want %s", r.URL.RawQuery, next.query)
	}
	if next.code == refused {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: next.code, Body: io.NopCloser(strings.NewReader(next.body)), Header: http.Header{}}, nil
}

func item(name, version string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": %q}}`, name, version)
}

func TestOnlyAWholeListingIsCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := `{"items": [` + item("a", "1") + `], "metadata": {"resourceVersion": "5", "continue": "more"}}`
		last := `{"items": [{"spec": {"ports": "many"}, "metadata": {"name": "odd"}}, ` + item("b", "2") + `], "metadata": {"resourceVersion": "5"}}`
		play(t, "begin a failed  begin a failed  begin failed  begin a odd? b current -a  begin failed", []exchange{
			{"limit", 200, first}, {"continue=more", 504, ""},
			{"limit", 200, first[:len(first)-20]},
			{"limit", 200, `{"message": "a proxy's page"}`},
			{"limit", 200, first}, {"continue=more", 200, last},
			{"resourceVersion=5", 200, `{"type": "DELETED", "object": ` + item("a", "6") + `}{"type": "BOOKMARK", "object": ` + item("", "9") + `}{"type": "ADD`},
			{"resourceVersion=9", 200, `{"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}`}, {"fieldSelector", 200, emptyList("9")},
			{"limit", 200, `{"items": null, "metadata": {"resourceVersion": "20"}}`}, {"resourceVersion=20", 403, ""},
		})
	})
}

func emptyList(version string) string {
	return fmt.Sprintf(`{"items": [], "metadata": {"resourceVersion": %q}}`, version)
}

func TestAWatchResumesUnlessTheClusterMayHaveBeenRestored(t *testing.T) {
	listed := []exchange{{"limit", 200, emptyList("5")}, {"resourceVersion=5", 200, ""}}
	added := exchange{"resourceVersion=5", 200, `{"type": "ADDED", "object": ` + item("a", "6") + `}`}
	closedPort := exchange{"resourceVersion=5", refused, ""}
	for name, c := range map[string]struct {
		then []exchange
		want string
	}{
		"refused for a moment": {[]exchange{closedPort, closedPort, added, {"fieldSelector", 200, emptyList("6")}}, "begin current a"},
		"too many requests":    {[]exchange{{"resourceVersion=5", 429, ""}, added, {"fieldSelector", 200, emptyList("10")}}, "begin current a"},
		"refused for long":     {append(slices.Repeat([]exchange{closedPort}, 9), exchange{"limit", 200, emptyList("7")}), "begin current failed begin"},
		"gone back":            {[]exchange{added, {"fieldSelector", 200, emptyList("4")}, {"limit", 200, emptyList("4")}}, "begin current begin"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(t, c.want, slices.Concat(listed, c.then)) })
		})
	}
}

// play runs an informer against a script, and compares what it reports with the words of want.
func play(t *testing.T, want string, exchanges []exchange) {
	client, err := NewClient(&rest.Config{Host: "http://127.0.0.1", QPS: -1, Transport: &script{t, exchanges}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	say := func(s string) { got = append(got, s) }
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	client.Inform(ctx, Informer{
		API:     services,
		Begin:   func(schema.GroupVersion) { say("begin") },
		Set:     func(o metav1.Object, err error) { say(o.GetName() + map[bool]string{true: "?"}[err != nil]) },
		Delete:  func(o metav1.Object) { say("-" + o.GetName()) },
		Current: func() { say("current") },
		Failed:  func(error) { say("failed") },
	})
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got %q\nwant %q", got, strings.Fields(want))
	}
}

func FuzzWire(f *testing.F) {
	list, _ := (&corev1.ServiceList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: make([]corev1.Service, 2)}).Marshal()
	envelope, _ := (&runtime.Unknown{Raw: list}).Marshal()
	f.Add(append(slices.Clone(protobufMagic), envelope...))
	f.Add([]byte(`{"items": [` + item("a", "1") + `, ` + item("b", "1") + `], "metadata": {"resourceVersion": "1"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		count := func(data []byte) (n int, whole bool) {
			var meta metav1.ListMeta
			err := readList(bytes.NewReader(data), services.New, func(metav1.Object, error) { n++ }, func(m metav1.ListMeta) { meta = m })
			return n, err == nil && meta.ResourceVersion != ""
		}
		all, whole := count(data)
		if some, seemsWhole := count(data[:len(data)*2/3]); whole && seemsWhole && data[0] == '{' && some != all {
			t.Errorf("a list cut short seems whole, with %d of %d items", some, all)
		}
		for range events(bytes.NewReader(data)) {
		}
	})
}
