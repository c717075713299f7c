// Provisions a machine and prints its events until the last. Exits with 0 if it was deployed.
// With the jars of kafka-clients and jackson-databind, and theirs, in libs:
//
//     DROVER_BROKERS=127.0.0.1:9092 java -cp 'libs/*' Provision.java [MACHINE [PREFIX]]
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

public class Provision {
    static final String BROKERS = System.getenv().getOrDefault("DROVER_BROKERS", "127.0.0.1:9092");
    static final ObjectMapper JSON = new ObjectMapper();

    static KafkaConsumer<String, String> readFromNow(String topic) {
        // Java's default is read_uncommitted, which also shows the events of aborted transactions.
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", BROKERS, "isolation.level", "read_committed", "allow.auto.create.topics", false);
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        var partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
        if (partitions.isEmpty()) {
            throw new IllegalStateException("there is no topic " + topic);
        }
        consumer.assign(partitions);
        // Numbers, since seekToEnd would look them up later, perhaps after our first event.
        consumer.endOffsets(partitions).forEach(consumer::seek);
        return consumer;
    }

    static boolean follow(KafkaConsumer<String, String> consumer, String id) throws Exception {
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                var event = JSON.readTree(record.value());
                if (!event.path("request_id").asText().equals(id)) {
                    continue;
                }
                String status = event.path("status").asText();
                System.out.println(status + " " + event.at("/error/message").asText(event.path("instance_id").asText()));
                if (event.path("final").asBoolean()) {
                    return status.equals("deployed");
                }
            }
        }
    }

    public static void main(String[] args) throws Exception {
        String machine = args.length > 0 ? args[0] : "web-1";
        String prefix = args.length > 1 ? args[1] : "drover";
        String id = UUID.randomUUID().toString();
        String request = JSON.writeValueAsString(Map.of("id", id, "machine", machine, "requested_by", "java-example"));
        Map<String, Object> settings = Map.of("bootstrap.servers", BROKERS);
        boolean deployed;

        try (var consumer = readFromNow(prefix + ".status");
                var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>(prefix + ".requests", "default/" + machine, request)).get();
            deployed = follow(consumer, id);
        }
        System.exit(deployed ? 0 : 1);
    }
}
