package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// everyKind is a cluster that serves each kind that the docs and the chart use.
var everyKind = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.New(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds"), "testdata/other-crds.yaml")
	c.InstallGatewayCRDs(t)
	return c
})

// applyStrictly has the API server validate and admit each object, refusing unknown fields.
// It stores none, so that examples with the same name do not meet.
func applyStrictly(t *testing.T, manifests string) {
	t.Helper()
	c := everyKind(t)
	objects, err := cluster.Decode(manifests)
	if err != nil || len(objects) == 0 {
		t.Fatalf("these are not whole objects; put a fragment in a text fence: %v", err)
	}
	for _, object := range objects {
		namespaced, err := c.Client.IsObjectNamespaced(object)
		lab.Must(t, err)
		if namespaced {
			object.SetNamespace(cmp.Or(object.GetNamespace(), "default"))
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}
			lab.Must(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), namespace)))
		}
		body, err := object.MarshalJSON()
		lab.Must(t, err)
		err = c.Client.Patch(t.Context(), object, client.RawPatch(types.ApplyPatchType, body),
			client.FieldOwner("docs"), client.ForceOwnership, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		if err != nil {
			t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}

// pages returns the text of each Markdown file in the repository, by path.
func pages(t *testing.T) map[string]string {
	found := map[string]string{}
	lab.Must(t, fs.WalkDir(os.DirFS(lab.Path(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(path, ".") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".md") {
			found[path] = lab.ReadFile(t, lab.Path(t, path))
		}
		return err
	}))
	return found
}

var yamlFence = regexp.MustCompile("(?ms)^( *)```ya?ml *([^\n]*)\n(.*?)^ *```")

func TestEveryManifestInTheDocsApplies(t *testing.T) {
	t.Parallel()
	fences := 0
	for path, text := range pages(t) {
		for _, at := range yamlFence.FindAllStringSubmatchIndex(text, -1) {
			fences++
			indent, title, body := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
			if title == `title="compose.yaml"` {
				continue
			}
			body = strings.ReplaceAll("\n"+body, "\n"+indent, "\n")
			t.Run(fmt.Sprintf("%s:%d", path, 1+strings.Count(text[:at[0]], "\n")), func(t *testing.T) {
				if title == `title="values.yaml"` {
					render := lab.SignpostCommand(t, nil, "manifests", "--values=-", "--set=crds.install=false")
					render.Stdin = body
					body = lab.Output(t, render)
				}
				applyStrictly(t, body)
			})
		}
	}
	if fences == 0 {
		t.Error("found no manifest in the docs")
	}
}

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

// anchorsOf gives the headings of a page as GitHub links to them.
func anchorsOf(text string) map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		anchors[strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")] = true
	}
	return anchors
}

func TestLinksInTheDocsLeadToFilesAndHeadings(t *testing.T) {
	t.Parallel()
	docs := pages(t)
	for path, text := range docs {
		for _, link := range relativeLink.FindAllStringSubmatch(text, -1) {
			target, anchor := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path))), link[2]
			if _, err := os.Stat(lab.Path(t, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, target)
			} else if page, isPage := docs[target]; isPage && anchor != "" && !anchorsOf(page)[anchor] {
				t.Errorf("%s links to %s#%s, which is no heading there", path, target, anchor)
			}
		}
	}
}

var reasonCell = regexp.MustCompile("(?m)^\\| (`[A-Z]\\w+`(?:, `\\w+`)*) \\|")

func TestTroubleshootingNamesOnlyReasonsThatExist(t *testing.T) {
	t.Parallel()
	docs := pages(t)
	cells := reasonCell.FindAllStringSubmatch(docs["docs/troubleshooting.md"], -1)
	for _, cell := range cells {
		for reason := range strings.SplitSeq(cell[1], ", ") {
			if !strings.Contains(docs["docs/reference/reasons.md"], "| "+reason+" |") {
				t.Errorf("the code has no reason %s", reason)
			}
		}
	}
	if len(cells) == 0 {
		t.Error("found no reason in docs/troubleshooting.md")
	}
}
