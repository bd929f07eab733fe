package manifest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/test/lab"
)

const (
	service = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    signpost.dev/hostname: web.example.com
    signpost.dev/target: 192.0.2.10
    signpost.dev/ttl: "60"
spec:
  ports: [{port: 80}]
`
	endpoint = `apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: text}
spec:
  endpoints:
  - {dnsName: example.com, recordType: TXT, recordTTL: 300, targets: ["1.10"]}
`
	both = service + "---\n" + endpoint

	web  = "default/web web.example.com [{A 192.0.2.10}] 60"
	note = "default/text example.com [{TXT 1.10}] 300"
)

// folder is a set of manifests with an engine that remembers.
type folder struct {
	*Files
	t        *testing.T
	dir      string
	objects  map[claim.Ref]*claim.Object
	readable bool
	// seen says by object name how the last change was sent.
	seen    map[string]bool
	configs []*unstructured.Unstructured
}

func (f *folder) Put(o *claim.Object, seen bool) { f.objects[o.Ref], f.seen[o.Name] = o, seen }

func (f *folder) Delete(ref claim.Ref, seen bool) {
	delete(f.objects, ref)
	f.seen[ref.Name] = seen
}

func (f *folder) SetReadable(_ claim.Kind, ok bool) { f.readable = ok }
func (f *folder) Synced()                           {}

func newFolder(t *testing.T) *folder {
	f := &folder{t: t, dir: t.TempDir(), objects: map[claim.Ref]*claim.Object{}, seen: map[string]bool{}}
	f.Files = New(Config{
		Paths: []string{f.dir}, Engine: f, Log: slog.New(slog.DiscardHandler),
		Providers: func(objects []*unstructured.Unstructured, _ ...metav1.Object) { f.configs = objects },
	})
	return f
}

func (f *folder) write(name, content string) *folder {
	lab.WriteFile(f.t, f.dir, name, content)
	return f
}

// settle lets the delay for files that shrank pass.
func (f *folder) settle() *folder {
	_ = f.Read()
	time.Sleep(shrinkDelay)
	return f
}

// expect reads the files, which must have the given fault, or none, and give these claims.
func (f *folder) expect(fault string, want ...string) {
	f.t.Helper()
	err := f.Read()
	if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) || f.readable != (err == nil) {
		f.t.Errorf("the fault is %v (readable: %t), want %q", err, f.readable, fault)
	}
	var got []string
	for _, o := range f.objects {
		for _, c := range o.Claims {
			got = append(got, fmt.Sprint(o.Namespace, "/", o.Name, " ", c.Name, " ", c.Target.Data, " ", c.Options.TTL.Value))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Errorf("the claims are %q, want %q", got, want)
	}
}

func asJSON(manifest string) string {
	data, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		panic(err)
	}
	return string(data)
}

func spellings() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	return map[string]string{
		"clean":             both,
		"Windows":           "\ufeff" + strings.ReplaceAll(both, "\n", "\r\n"),
		"PowerShell":        utf16,
		"old Mac":           strings.ReplaceAll(both, "\n", "\r"),
		"no final newline":  strings.TrimSpace(both),
		"from helm":         "---\n# Source: a.yaml\n---\n" + both + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {80: x}\n...\n",
		"without quotes":    strings.ReplaceAll(both, `"`, ""),
		"with more quotes":  strings.Replace(both, "300", `"300"`, 1),
		"a list of names":   strings.Replace(both, "web.example.com", "[web.example.com]", 1),
		"a List":            `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON(service) + ",\n\t" + asJSON(endpoint) + "]}",
		"a stream of JSON":  strings.ReplaceAll(asJSON(service), "/", `\/`) + "\n" + strings.Replace(asJSON(endpoint), "{", `{"status": {"conditions": [{"message": "\ud83c\udfa8"}]}, `, 1),
		"one object, twice": both + "---\n" + service,
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, content := range spellings() {
		t.Run(name, func(t *testing.T) { newFolder(t).write("a.YML", content).expect("", web, note) })
	}
}

func TestABadFileIsUnknownNotEmpty(t *testing.T) {
	for fault, content := range map[string]string{
		"it is empty":                      "",
		"breaks off within a line":         service[:strings.Index(service, "192.0.2.10")+len("192.0.2.1")],
		"has no metadata.name":             "apiVersion: v1\nkind: Service\n",
		"needs both apiVersion and kind":   service + "---\napiVersion: v1\n",
		"spaces, not tabs":                 strings.ReplaceAll(both, "  ", "\t"),
		`unknown field "anotations"`:       strings.Replace(both, "annotations", "anotations", 1),
		`unknown field "target"`:           strings.Replace(both, "targets", "target", 1),
		`unknown field "hots"`:             "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: in}\nspec: {rules: [{hots: example.com}]}\n",
		"did you mean Service":             strings.Replace(both, "Service", "Servcie", 1),
		"did you mean DNSEndpoint":         strings.Replace(both, "externaldns", "external-dns", 1),
		"is not a kind":                    strings.Replace(both, "Service", "Ｓｅｒｖｉｃｅ", 1),
		"targets cannot be a string":       strings.Replace(both, `["1.10"]`, "text", 1),
		"no-break space":                   strings.Replace(both, "  annotations", "\u00a0\u00a0annotations", 1),
		"byte order mark":                  service + "---\n\ufeff" + endpoint,
		"it holds no Kubernetes":           "404: Not Found",
		`"kind" already defined`:           strings.Replace(asJSON(service), "{", `{"kind": "ConfigMap", `, 1),
		"already defined":                  strings.Replace(both, "---\n", "", 1),
		"put a wildcard in quotes":         strings.Replace(both, "web.example", "*.example", 1),
		"line 1 is not UTF-8":              "# caf\xe9\n" + both,
		"holds no Kubernetes objects":      "something else\n",
		`in the API group "networking.k8s`: "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: old}\n",
		"and differs; keep one":            both + "---\n" + strings.Replace(service, "192.0.2.10", "192.0.2.11", 1),
	} {
		t.Run(fault, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFolder(t)
				f.write("a.yaml", both).expect("", web, note)
				f.write("a.yaml", content).settle().expect(fault, web, note)
				f.write("a.yaml", service).settle().expect("", web)
			})
		})
	}
}

func TestABadFileStopsRemovalsButNoOtherChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.write("bad.yaml", "{").write("a.yaml", service).expect("bad.yaml", web)
		f.write("a.yaml", endpoint).settle().expect("bad.yaml", web, note)
		f.write("bad.yaml", "# Nothing here.\n").expect("", note)
	})
}

func TestRemovalsWaitUntilTheFileStaysThatWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.write("a.yaml", both).write("sub/values.yaml", "replicas: 1\n").write(".a.yaml", "{").expect("", web, note)
		f.write("a.yaml", service).expect("", web, note)
		lab.Must(t, os.Remove(filepath.Join(f.dir, "a.yaml")))
		f.expect("", web, note)
		f.write("a.yaml", both).settle().expect("", web, note)
		lab.Must(t, os.Remove(filepath.Join(f.dir, "a.yaml")))
		f.settle().expect("")
	})
}

func TestAFolderThatVanishesIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.write("a.yaml", service).expect("", web)
		lab.Must(t, os.RemoveAll(f.dir))
		f.settle().expect("no such file", web)
		lab.Must(t, os.Mkdir(f.dir, 0o700))
		f.settle().expect("there is no .yaml", web)
	})
}

func TestAFileThatIsStillOpenIsNotRead(t *testing.T) {
	f := newFolder(t)
	out, err := os.Create(filepath.Join(f.dir, "a.yaml"))
	lab.Must(t, err)
	_, err = out.WriteString(service)
	lab.Must(t, err)
	if runtime.GOOS == "linux" {
		f.expect("another program is writing it")
	}
	lab.Must(t, out.Close())
	f.expect("", web)
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	f := newFolder(t).write("a.yaml", service)
	lab.Must(t, os.Truncate(filepath.Join(f.dir, "a.yaml"), MaxFileSize+1))
	f.expect("larger than 64 MiB")
}

func TestProvidersAndNamespaces(t *testing.T) {
	f := newFolder(t)
	f.Namespace = "team"
	f.write("a.yaml", strings.Replace(both, "name: text", "name: text, namespace: other", 1)+
		"---\n{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: lan}}\n"+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: signpost}, stringData: {secret: 0123}}\n")
	f.expect("", strings.Replace(web, "default", "team", 1))
	if len(f.configs) != 2 || f.configs[0].GetName() != "lan" || fmt.Sprint(f.configs[1].Object["stringData"]) != "map[secret:0123]" {
		t.Errorf("the providers got %v", f.configs)
	}
}

func TestAnErrorDoesNotRepeatASecret(t *testing.T) {
	for _, value := range []string{"*hunter2", "!!int hunter2", "{hunter2", "{{hunter2}}", "{hunter2, hunter2}", "{[hunter2]: x}", "!!binary hunter2"} {
		_, err := parse([]byte("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  token: "+value), "default")
		if err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gives the error %v", value, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range spellings() {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		documents, _ := parse(content, "default")
		for _, d := range documents {
			if d.ref.Name == "" || (d.object == nil) == (d.config == nil) {
				t.Errorf("the document at line %d is not whole: %+v", d.line, d)
			}
		}
	})
}
