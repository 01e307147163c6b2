package io.ringcast.examples.spring;

import io.ringcast.jms.RingcastConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.SendTo;

/**
 * Spring Boot: a {@code @JmsListener} fills orders, and a {@code JmsTemplate} sends one and waits
 * for its fill. The broker's URL is the property {@code ringcast.url}.
 */
@SpringBootApplication
public class OrderDesk {
  public static void main(String[] arguments) {
    // A service would keep running. This one closes once its order is filled.
    SpringApplication.run(OrderDesk.class, arguments).close();
  }

  /**
   * Boot builds its JmsTemplate and listener containers on this bean. The cache spares the template
   * a new connection for each call.
   */
  @Bean
  CachingConnectionFactory connectionFactory(@Value("${ringcast.url}") String url) {
    CachingConnectionFactory cache =
        new CachingConnectionFactory(new RingcastConnectionFactory(url));
    // A cached consumer would hold prefetched messages that nobody reads.
    cache.setCacheConsumers(false);
    return cache;
  }

  /** The order is taken and its fill sent in one transaction, which an exception rolls back. */
  @JmsListener(destination = "orders.spring")
  @SendTo("fills.spring")
  String fill(String order, @Header("symbol") String symbol) {
    return "filled " + order + " " + symbol;
  }

  @Bean
  ApplicationRunner trader(JmsTemplate template) {
    return arguments -> {
      template.convertAndSend(
          "orders.spring",
          "buy 100",
          message -> {
            message.setStringProperty("symbol", "EURUSD");
            return message;
          });
      System.out.println(template.receiveAndConvert("fills.spring"));
    };
  }
}
