package example.lab;

import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;

@Group("hunt.lab.example")
@Version("v1")
public class Ticket extends CustomResource<Ticket.Spec, Ticket.Status> implements Namespaced {
  public record Spec(String subject) {}

  public record Status(Long observedGeneration) {}
}
