package manifest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/signpost-dev/signpost/test/lab"
)

func (f *folder) remove(name string) *folder {
	lab.Must(f.t, os.RemoveAll(filepath.Join(f.dir, name)))
	return f
}

func (f *folder) link(name, target string) *folder {
	lab.Must(f.t, os.Symlink(target, filepath.Join(f.dir, name)))
	return f
}

func TestAnEmptiedFolderIsUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		paths         []string
		file, removed string
	}{
		"one of two paths":        {[]string{"one", "two"}, "two/b.yaml", "two/b.yaml"},
		"a subfolder":             {[]string{"."}, "two/b.yaml", "two/b.yaml"},
		"a subfolder's subfolder": {[]string{"."}, "two/deep/b.yaml", "two/deep"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFolder(t).write("one/a.yaml", service).write(c.file, endpoint)
				f.Paths = nil
				for _, path := range c.paths {
					f.Paths = append(f.Paths, filepath.Join(f.dir, path))
				}
				f.expect("", web, note)
				f.remove(c.removed).settle().expect("there is no .yaml, .yml or .json file in "+filepath.Join(f.dir, "two"), web, note)
				f.write("two/none.yaml", "# Nothing.\n").settle().expect("", web)
			})
		})
	}
}

func TestASubfolderThatIsRemovedOrMovedIsAnEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t).write("a.yaml", service).write("one/b.yaml", endpoint)
		f.expect("", web, note)
		f.remove("one/b.yaml").write("two/b.yaml", endpoint).settle().expect("", web, note)
		f.remove("two").settle().expect("", web)
	})
}

func TestAConfigMapKeyMovesIntoASubfolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// This is how the kubelet lays a ConfigMap out.
		f := newFolder(t).write("..1/a.yaml", service).write("..1/b.yaml", endpoint)
		f.link("..data", "..1").link("a.yaml", "..data/a.yaml").link("b.yaml", "..data/b.yaml").expect("", web, note)
		f.write("..2/a.yaml", service).write("..2/lan/b.yaml", endpoint).remove("..data").link("..data", "..2")
		f.link("lan", "..data/lan").remove("b.yaml").remove("..1").settle().expect("", web, note)
		f.remove("..2/lan").settle().expect("lan is a link to a folder that does not exist", web, note)
		f.remove("lan").settle().expect("", web)
	})
}

func TestLinksThatLeadNowhereOrBackStopNothing(t *testing.T) {
	f := newFolder(t).write("in/b.yaml", service).write("outside.yaml", "{")
	f.Paths = []string{filepath.Join(f.dir, "in")}
	f.link("in/a", "nowhere").link("in/self", ".").link("in/up", "..").link("in/loop", "loop").expect("", web)
	f.link("in/a.yaml", "nowhere").write("in/c.yaml", endpoint).expect("a.yaml is a link to a file that does not exist", web, note)
}

func TestOnlyAnEditOfWhatWasReadIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t).write("a.yaml", service).write("b.yaml", "{")
		expect := func(want map[string]bool) {
			t.Helper()
			if _ = f.settle().Read(); !maps.Equal(f.seen, want) {
				t.Errorf("seen: %v, want %v", f.seen, want)
			}
			clear(f.seen)
		}
		expect(map[string]bool{"web": false})
		f.write("b.yaml", endpoint)
		expect(map[string]bool{"text": false})
		f.write("a.yaml", strings.Replace(service, "web.example", "www.example", 1)).remove("b.yaml")
		expect(map[string]bool{"web": true, "text": true})
	})
}

func TestARepositoryIsReadAsItIs(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {open: %s}}}\n"
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: %s}}\n"
	const plain = "{apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {ports: [{port: %d}]}}\n"
	repository := func() *folder {
		f := newFolder(t).write("a.yaml", service).
			write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n").
			write("chart/values.yaml", "kind: DaemonSet\nreplicas: 2\n").
			write("chart/templates/service.yaml", "{{- if .Values.on }}\nkind: Service\n{{- end }}\n").
			write("kustomization.yaml", "kind: Kustomization\nresources: [a.yaml]\n")
		for i, word := range []string{"a", "b"} {
			f.write(word+"/base.yaml", fmt.Sprintf(namespace+"---\n"+secret+"---\n"+plain, word, word, 80+i))
		}
		return f
	}
	lab.Must(t, repository().ReadOnce())
	repository().expect("", web)

	repository().write("route.yaml", `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: gw, annotations: {signpost.dev/target: 192.0.2.1}},
  spec: {listeners: [{protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {open: a}}}}}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: r}, spec: {parentRefs: [{name: gw}], hostnames: [r.example.com]}}
`).expect("Namespace default is also in", web)
	repository().write("provider.yaml", "{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: p}, spec: {cloudflare: {apiTokenSecretRef: {name: key, key: token}}}}\n").
		expect("Secret default/key is also in", web)
}

func TestValuesAreNotAltered(t *testing.T) {
	const value = "a\u00a0b\ufeffc\td"
	for name, quoted := range map[string]string{"a.yaml": "\"a\u00a0b\\uFEFFc\td\"", "a.json": "\"a\u00a0b\ufeffc\\td\""} {
		f := newFolder(t).write(name, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": `+quoted+"}}")
		if f.expect(""); len(f.configs) != 1 || fmt.Sprint(f.configs[0].Object["stringData"]) != "map[k:"+value+"]" {
			t.Errorf("%s gives %v", name, f.configs)
		}
	}
}

func TestSmallFilesThatExpandAreRefusedCheaply(t *testing.T) {
	const head = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
	nested := head + "x0: &a0 [x, x]\n"
	var keys strings.Builder
	for i := range 40 {
		nested += fmt.Sprintf("x%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for i := range maxKeys {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for content, want := range map[string]string{
		nested: "aliases expand",
		head + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]": "aliases expand",
		"&a [*a]":            "aliases expand",
		head + keys.String(): "more than 5000 keys",
		head + `spec: {overhead: {cpu: "1e-999999999"}}`: "exponent",
		strings.Repeat("[", 100_000):                     "depth",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse([]byte(content), "default")
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), want) || used > 32<<20 {
			t.Errorf("%.60q: %v after %d MiB, want %q", content, err, used>>20, want)
		}
	}
}
