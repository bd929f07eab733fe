package convert

import (
	"strconv"
	"strings"
)

func (c *Converter) ingress(o fields) {
	spec := o.at("spec")
	if spec.at("backend") != nil {
		spec["defaultBackend"] = spec.take("backend")
		backend(spec.at("defaultBackend"))
	}
	for _, rule := range spec.each("rules") {
		for _, path := range rule.at("http").each("paths") {
			backend(path.at("backend"))
			if path["pathType"] == nil {
				c.pathType(o, path)
			}
		}
	}
	if spec["ingressClassName"] == nil && o.at("metadata", "annotations")["kubernetes.io/ingress.class"] == nil {
		c.note(o, "it names no class; unless the cluster has a default IngressClass, set spec.ingressClassName")
	}
}

func (c *Converter) pathType(o, path fields) {
	text := path.text("path")
	prefix, glob := strings.CutSuffix(text, "/*")
	switch {
	case text == "" || text == "/":
		path["path"], path["pathType"] = "/", "Prefix"
	case glob && !strings.ContainsAny(prefix, "*()[]^$"):
		path["path"], path["pathType"] = prefix+"/", "Prefix"
		c.note(o, "the path %s became the prefix %s/, which every ingress controller understands", text, prefix)
	default:
		path["pathType"] = "ImplementationSpecific"
	}
}

func backend(b fields) {
	if b["serviceName"] == nil {
		return
	}
	service := b.made("service")
	service["name"] = b.take("serviceName")
	port := b.take("servicePort")
	if name, isText := port.(string); !isText {
		service.made("port")["number"] = port
	} else if number, err := strconv.Atoi(name); err == nil {
		service.made("port")["number"] = number
	} else {
		service.made("port")["name"] = name
	}
}
