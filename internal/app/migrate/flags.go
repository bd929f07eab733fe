package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

// mergeFlags makes one process's flags of those that each external-dns asks for.
func (r *Result) mergeFlags() {
	var origins []origin
	for _, p := range r.providers {
		origins = append(origins, slices.DeleteFunc(slices.Clone(p.from), func(o origin) bool { return o.settings == nil })...)
	}
	// byName has, for each flag, what each origin gives for it.
	byName := map[string][][]string{}
	for i, o := range origins {
		for _, flag := range o.native.Flags {
			name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
			if byName[name] == nil {
				byName[name] = make([][]string, len(origins))
			}
			byName[name][i] = append(byName[name][i], value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		for _, value := range r.mergeFlag(name, origins, byName[name]) {
			r.values.ExtraArgs = append(r.values.ExtraArgs, "--"+name+"="+value)
		}
	}
}

func (r *Result) mergeFlag(name string, origins []origin, given [][]string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(given...))))
	agree := !slices.ContainsFunc(given, func(values []string) bool {
		return !slices.Equal(slices.Compact(slices.Sorted(slices.Values(values))), all)
	})
	switch name {
	case "owner", "http-address", "kubeconfig", "log-level", "log-format", "resync-interval":
		// The chart sets these, or they change no record.
		return nil
	case "sources":
		// Each provider's select has its own kinds.
		kinds := flagtype.Split(strings.Join(all, ","))
		if len(r.toolsOf(dynamicDNS)) > 0 {
			kinds = appendNew(kinds, "service", "ingress")
		}
		return []string{strings.Join(appendNew(nil, kinds...), ",")}
	case "policy":
		if !agree {
			r.note("One external-dns never deletes, and signpost has one policy for all providers. So it deletes no name until you take --policy out of extraArgs.")
		}
		return all
	case "domain-filter":
		if agree && len(r.toolsOf(dynamicDNS)) == 0 {
			return all
		}
		for _, o := range origins {
			if o.native.NeedsDomainFilter {
				r.block("The --domain-filter of %s takes fewer names than its zones hold, and signpost has one such filter for all providers. Narrow that provider with allow rules, or move it alone with --only.", o.tool)
			}
		}
		return nil
	case "dry-run":
		r.note("An external-dns runs with --dry-run, so signpost writes nothing until you take that out of extraArgs.")
		return []string{"true"}
	}
	if !agree {
		r.block("The external-dns Deployments differ in --%s, and signpost has one such setting for all providers. Make them agree, or move them one at a time with --only.", name)
		return nil
	}
	return appendNew(nil, given[0]...)
}
