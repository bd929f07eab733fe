package main

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// code is what the source files declare. Reading them, and not a running operator, finds the
// metrics and reasons of every part, whether or not it is on.
type code struct {
	reasons []reason
	metrics []metric
}

// parts are the sections of a page, with the packages under internal/ that belong to each. The first takes the rest.
var parts = []struct{ title, packages string }{
	{"DNS", ""},
	{"Public address", "publish/publicip api/publicaddress"},
	{"Certificates", "cert api/certmanager"},
	{"Workloads", "workload"},
	{"Hooks", "hook"},
	{"As external-dns", "app/externaldns"},
	{"The process", "kube status/notify status/view status/web"},
}

func partOf(path string) string {
	for _, part := range parts {
		for name := range strings.FieldsSeq(part.packages) {
			if strings.HasPrefix(path, name+"/") {
				return part.title
			}
		}
	}
	return parts[0].title
}

func scan(root string) (*code, error) {
	c, files := &code{}, token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		inside := strings.TrimPrefix(filepath.ToSlash(path), root+"/")
		ast.Inspect(file, func(node ast.Node) bool {
			c.addReasons(partOf(inside), node)
			c.addMetric(partOf(inside), node, file)
			return true
		})
		return nil
	})
	return c, err
}

// text is the value of a string literal, or of several joined by +; else it is empty.
func text(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		value, _ := strconv.Unquote(expr.Value) // empty for a number
		return value
	case *ast.BinaryExpr:
		if left, right := text(expr.X), text(expr.Y); left != "" && right != "" {
			return left + right
		}
	}
	return ""
}

type reason struct{ part, name, meaning string }

var reasonConstant = regexp.MustCompile(`^[Rr]eason[A-Z]`)

func (c *code) addReasons(part string, node ast.Node) {
	declaration, ok := node.(*ast.GenDecl)
	if !ok || declaration.Tok != token.CONST {
		return
	}
	for _, spec := range declaration.Specs {
		constant := spec.(*ast.ValueSpec)
		name := constant.Names[0].Name
		if !reasonConstant.MatchString(name) || len(constant.Values) == 0 || text(constant.Values[0]) == "" {
			continue
		}
		comment := oneLine(cmp.Or(constant.Doc, constant.Comment, declaration.Doc).Text())
		for _, opening := range []string{name + " ", "means that ", "means ", "says that ", "is "} {
			comment = strings.TrimPrefix(comment, opening)
		}
		c.reasons = append(c.reasons, reason{part, text(constant.Values[0]), comment})
	}
}

type metric struct {
	part, name, help string
	labels           []string
}

// addMetric knows prometheus.NewDesc(name, help, labels, …) and prometheus.New…(…Opts{Name, Help}, labels).
func (c *code) addMetric(part string, node ast.Node, file *ast.File) {
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) == 0 {
		return
	}
	m := metric{part: part}
	if options, ok := call.Args[0].(*ast.CompositeLit); ok {
		m.name, m.help = field(options, "Name"), field(options, "Help")
	} else if len(call.Args) > 1 {
		m.name, m.help = text(call.Args[0]), text(call.Args[1])
	}
	if !metricName.MatchString(m.name) || m.help == "" {
		return
	}
	for _, arg := range call.Args[1:] {
		if list, ok := resolve(arg, file).(*ast.CompositeLit); ok {
			for _, label := range list.Elts {
				m.labels = append(m.labels, text(label))
			}
		}
	}
	c.metrics = append(c.metrics, m)
}

// resolve follows a name to the value that the file declares for it.
func resolve(expr ast.Expr, file *ast.File) ast.Expr {
	if name, ok := expr.(*ast.Ident); ok {
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == name.Name && len(spec.Values) > 0 {
				return spec.Values[0]
			}
		}
	}
	return expr
}

var metricName = regexp.MustCompile(`^(signpost|certmanager|external_dns|shell_operator)_[a-z0-9_]+$`)

func field(value *ast.CompositeLit, name string) string {
	for _, element := range value.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if key, ok := pair.Key.(*ast.Ident); ok && key.Name == name {
				return text(pair.Value)
			}
		}
	}
	return ""
}
