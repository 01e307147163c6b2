package io.ringcast.examples.plain;

import io.ringcast.jms.RingcastConnectionFactory;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Topic;

/**
 * Plain JMS: sends two orders to a queue, fills each in a transaction, and hears of the fills on a
 * topic. Its one argument is the broker's URL.
 */
public final class Orders {
  private Orders() {}

  public static void main(String[] arguments) throws Exception {
    String url = arguments.length > 0 ? arguments[0] : "tcp://127.0.0.1:7222";
    // The only line that names Ringcast.
    ConnectionFactory factory = new RingcastConnectionFactory(url);

    try (JMSContext trader = factory.createContext();
        JMSContext desk = trader.createContext(JMSContext.SESSION_TRANSACTED)) {
      Queue orders = trader.createQueue("orders.example");
      JMSConsumer fills = trader.createConsumer(trader.createTopic("fills.>"));

      trader.createProducer().setProperty("symbol", "EURUSD").send(orders, "buy 100");
      trader.createProducer().setProperty("symbol", "USDJPY").send(orders, "sell 250");

      JMSConsumer incoming = desk.createConsumer(orders);
      for (int count = 0; count < 2; count++) {
        Message order = incoming.receive();
        Topic topic = desk.createTopic("fills." + order.getStringProperty("symbol"));
        desk.createProducer().send(topic, "filled " + order.getBody(String.class));
        // Takes the order and publishes its fill: both or neither.
        desk.commit();

        Message fill = fills.receive();
        String name = ((Topic) fill.getJMSDestination()).getTopicName();
        System.out.println(name + ": " + fill.getBody(String.class));
      }
    }
  }
}
