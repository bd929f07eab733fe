// Package convert rewrites Ingresses, Certificates and issuers of retired API
// versions. It works on plain maps, so that fields which it does not know survive.
package convert

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/text"
)

const maxInput = 16 << 20

// fields is a mapping in a manifest. Reading from one that is nil gives zero values.
type fields map[string]any

func (f fields) at(path ...string) fields {
	for _, key := range path {
		f, _ = f[key].(map[string]any)
	}
	return f
}

func (f fields) text(key string) string {
	s, _ := f[key].(string)
	return s
}

func (f fields) list(key string) []any {
	list, _ := f[key].([]any)
	return list
}

func (f fields) each(key string) (entries []fields) {
	for _, entry := range f.list(key) {
		if m, ok := entry.(map[string]any); ok {
			entries = append(entries, m)
		}
	}
	return entries
}

// made is the mapping at key, which is added if it is missing.
func (f fields) made(key string) fields {
	if f.at(key) == nil {
		f[key] = map[string]any{}
	}
	return f.at(key)
}

func (f fields) take(key string) any {
	value := f[key]
	delete(f, key)
	return value
}

// Converter gathers manifests, since a Certificate's old settings belong in its issuer today.
type Converter struct {
	// Publish adds signpost.dev/publish to each Ingress.
	Publish bool

	documents []document
	objects   []fields
	notes     []string
	// providers are the DNS providers of old issuers, which Certificates choose by name.
	providers map[providerID]fields
}

type document struct {
	text    []byte
	content fields
}

// Add reads YAML or JSON documents.
func (c *Converter) Add(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if err != nil {
		return err
	}
	if len(data) > maxInput {
		return fmt.Errorf("it is larger than %d MiB", maxInput>>20)
	}
	if data, err = text.Decode(data); err != nil {
		return err
	}
	reader := k8syaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for n := 1; ; n++ {
		var d document
		if d.text, err = reader.Read(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = k8syaml.Unmarshal(d.text, (*map[string]any)(&d.content))
		}
		if err == nil && len(d.content) > 0 && (d.content.text("apiVersion") == "" || d.content.text("kind") == "") {
			err = errors.New("it has no apiVersion or no kind")
		}
		if err != nil {
			return fmt.Errorf("document %d is not a Kubernetes manifest: %w", n, err)
		}
		if len(d.content) > 0 {
			c.documents = append(c.documents, d)
			c.objects = append(append(c.objects, d.content), d.content.each("items")...)
		}
	}
}

// Result returns all documents, those that needed no change as they came, and what a person must know.
func (c *Converter) Result() (manifests []byte, notes []string, err error) {
	before := make([][]byte, len(c.documents))
	for i, d := range c.documents {
		before[i], _ = yaml.Marshal(d.content)
	}
	// Issuers come first, so that Certificates find their solvers.
	for _, issuers := range []bool{true, false} {
		for _, o := range c.objects {
			if strings.HasSuffix(o.text("kind"), certmanager.KindIssuer) == issuers {
				c.convert(o)
			}
		}
	}
	var out [][]byte
	for i, d := range c.documents {
		text, err := yaml.Marshal(d.content)
		if err != nil {
			return nil, nil, err
		}
		if bytes.Equal(text, before[i]) {
			text = bytes.TrimPrefix(d.text, []byte("---\n"))
		}
		out = append(out, text)
	}
	return bytes.Join(out, []byte("---\n")), c.notes, nil
}

func (c *Converter) note(o fields, format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf("%s %s: ", o.text("kind"), o.at("metadata").text("name"))+fmt.Sprintf(format, args...))
}

func (c *Converter) convert(o fields) {
	group, version, _ := strings.Cut(o.text("apiVersion"), "/")
	kind := o.text("kind")
	c.annotations(o)
	switch ours := group == certmanager.RetiredGroup || strings.HasSuffix(group, certmanager.Group) && version != "v1"; {
	case kind == "Ingress" && (group == "extensions" || group == "networking.k8s.io"):
		if c.Publish {
			o.made("metadata").made("annotations")["signpost.dev/publish"] = "true"
		}
		if version != "v1" {
			renew(o, "networking.k8s.io/v1")
			c.ingress(o)
		}
	case ours && kind == certmanager.KindCertificate:
		renew(o, certmanager.GroupVersion.String())
		c.certificate(o)
	case ours && (kind == certmanager.KindIssuer || kind == certmanager.KindClusterIssuer):
		renew(o, certmanager.GroupVersion.String())
		c.issuer(o)
	case ours:
		c.note(o, "signpost has no such kind and needs none; leave it out")
	case group == "extensions" || group == "apps" && version != "v1":
		c.note(o, "%s is retired too, but only Ingresses, Certificates and issuers are converted", o.text("apiVersion"))
	}
}

// renew sets the version, and drops what a cluster added to an exported object.
func renew(o fields, apiVersion string) {
	o["apiVersion"] = apiVersion
	delete(o, "status")
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields"} {
		delete(o.at("metadata"), key)
	}
	delete(o.at("metadata", "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
}

func (c *Converter) annotations(o fields) {
	annotations := o.at("metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		switch today := certmanager.CurrentKey(key); {
		case today == key:
		case strings.HasSuffix(key, "/acme-challenge-type") || strings.HasSuffix(key, "/acme-dns01-provider"):
			c.note(o, "%s: %v is dropped; the selectors of the issuer's solvers choose today", key, annotations.take(key))
		case annotations[today] != nil:
			c.note(o, "%s: %v is dropped, because %s is set too", key, annotations.take(key), today)
		default:
			annotations[today] = annotations.take(key)
		}
	}
}
