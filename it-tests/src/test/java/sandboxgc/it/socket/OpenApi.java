package sandboxgc.it.socket;

import static org.assertj.core.api.Assertions.assertThat;

import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SpecificationVersion;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Run;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.dataformat.yaml.YAMLMapper;

/** Holds requests and answers against the shipped description. */
final class OpenApi {
  private static final JsonNode DOCUMENT =
      YAMLMapper.shared().readTree(Installation.CHECKOUT.resolve("clients/openapi.yaml"));
  private static final SchemaRegistry REGISTRY =
      SchemaRegistry.withDefaultDialect(SpecificationVersion.DRAFT_2020_12);

  static {
    // Clients must accept new fields, but the description must name each that the daemon writes.
    DOCUMENT.findValues("items").forEach(OpenApi::close);
    DOCUMENT.get("components").findValues("properties").forEach(OpenApi::closeEach);
  }

  private OpenApi() {}

  private static void closeEach(JsonNode properties) {
    properties.forEach(OpenApi::close);
    properties.forEach(field -> field.findValues("properties").forEach(OpenApi::closeEach));
    properties.forEach(field -> field.findValues("items").forEach(OpenApi::close));
  }

  private static ObjectNode close(JsonNode schema) {
    return ((ObjectNode) schema).put("unevaluatedProperties", false);
  }

  /** Returns each route, without "/v1/", with its method. */
  static Map<String, String> routes() {
    Map<String, String> routes = new TreeMap<>();
    DOCUMENT
        .get("paths")
        .forEachEntry(
            (path, methods) -> routes.put(path.substring(4), methods.has("get") ? "GET" : "POST"));
    return routes;
  }

  /** Returns the names of a route's fields, without their twins. */
  static List<String> fields(String route) {
    JsonNode operation = operation(route);
    List<String> names =
        new ArrayList<>(
            operation
                .at("/requestBody/content/application~1json/schema/properties")
                .propertyNames());
    operation.path("parameters").forEach(one -> names.add(follow(one).get("name").asString()));
    return names.stream().filter(name -> !name.endsWith("_base64")).toList();
  }

  static void checkRequest(String route, String body) {
    check(operation(route).get("requestBody"), body);
  }

  static Run checkAnswer(String route, Run answer) {
    String status = answer.code() == 200 ? "200" : "default";
    check(
        follow(operation(route.replaceFirst("\\?.*", "")).get("responses").get(status)),
        answer.out());
    return answer;
  }

  private static JsonNode operation(String route) {
    return DOCUMENT.get("paths").get("/v1/" + route).iterator().next();
  }

  private static JsonNode follow(JsonNode node) {
    return node.has("$ref") ? DOCUMENT.at(node.get("$ref").asString().substring(1)) : node;
  }

  private static void check(JsonNode message, String json) {
    ObjectNode schema = close(message.get("content").iterator().next().get("schema").deepCopy());
    schema.putObject("$defs").setAll((ObjectNode) DOCUMENT.at("/components/schemas"));
    String text = schema.toString().replace("#/components/schemas/", "#/$defs/");
    assertThat(REGISTRY.getSchema(text).validate(JsonMapper.shared().readTree(json)))
        .as(json)
        .isEmpty();
  }
}
